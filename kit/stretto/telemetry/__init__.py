"""One trace across every process. Spans are exported only when OTEL_EXPORTER_OTLP_* is set."""

import os
from collections.abc import Mapping
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

__all__ = ["current_headers", "passed_on", "restored", "setup", "tracer"]

tracer = trace.get_tracer("stretto")
_propagator = TraceContextTextMapPropagator()
_is_set_up = False

# The SDK reads this when it is imported, and would make dozens of spans for each call.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")


def setup(service: str) -> None:
    """Trace this process as `service`. A provider that the application has installed is kept."""
    global _is_set_up
    if _is_set_up:
        return
    _is_set_up = True

    from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider

    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        name = os.environ.get("OTEL_SERVICE_NAME", service)
        provider = TracerProvider(resource=Resource.create({"service.name": name}))
        if any(variable.startswith("OTEL_EXPORTER_OTLP_") for variable in os.environ):
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.trace.export import BatchSpanProcessor

            provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)

    instrumentor = HTTPXClientInstrumentor()  # type: ignore[no-untyped-call]
    if not instrumentor.is_instrumented_by_opentelemetry:
        instrumentor.instrument(request_hook=_hide_secrets, async_request_hook=_hide_secrets_async)


def current_headers() -> dict[str, str]:
    """The current trace as `traceparent` and `tracestate`, to store or to send."""
    headers: dict[str, str] = {}
    _propagator.inject(headers)
    return headers


def passed_on(headers: Mapping[str, str]) -> dict[str, str]:
    """The trace that a request's `headers` name, or else a new one, to store."""
    kept: dict[str, str] = {}
    _propagator.inject(kept, restored(headers))
    if not kept:
        with tracer.start_as_current_span("request", context=Context()):
            return current_headers()
    return kept


def restored(headers: Mapping[str, str]) -> Context:
    """The trace that `headers` name, as the `context` of a new span."""
    return _propagator.extract(headers, Context())


def _hide_secrets(span: trace.Span, request: Any) -> None:
    # A signed URL carries its secret in the query.
    recorded = getattr(span, "attributes", None) or {}
    for name in ("http.url", "url.full"):
        if name in recorded:
            bare = request.url.copy_with(query=None, fragment=None, userinfo=b"")
            span.set_attribute(name, str(bare))


async def _hide_secrets_async(span: trace.Span, request: Any) -> None:
    _hide_secrets(span, request)
