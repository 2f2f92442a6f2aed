"""Temporal wants its workflow at the top of a module."""

from datetime import timedelta

from temporalio import workflow

from benchmarks.speed.contenders import diamond


@workflow.defn
class Diamond:
    @workflow.run
    async def run(self, text: str) -> str:
        def call(text):
            return workflow.execute_activity(
                "call", text, start_to_close_timeout=timedelta(minutes=1)
            )

        return await diamond(call, text)
