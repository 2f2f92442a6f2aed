"""The agent that every contender calls. It answers at once and costs almost nothing, so that the
orchestrator is what gets measured."""

import json
import socket
import sys

import uvicorn

from tests.support.stubs import BEARER, artifact, card_document, task


async def app(scope, receive, send):
    body = (await receive())["body"]
    if scope["method"] == "GET":
        url = "http://{}:{}/".format(*scope["server"])
        reply = card_document(url, streaming=False, **BEARER)
    else:
        call = json.loads(body)
        message = call["params"]["message"]
        result = artifact(message["parts"][0]["text"] + ".")
        done = task("COMPLETED", id=message["messageId"], artifacts=[result])
        reply = {"jsonrpc": "2.0", "id": call["id"], "result": {"task": done}}
    content = json.dumps(reply).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(content))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": content})


if __name__ == "__main__":
    config = uvicorn.Config(app, lifespan="off", log_level="error", timeout_keep_alive=600)
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
