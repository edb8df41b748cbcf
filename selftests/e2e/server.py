"""server.py [NOTES]: an MCP server on stdio, of either family. It appends each line that it gets to the file NOTES."""

import json
import os
import socket
import sys

ANY = {"type": "object"}
TOOLS = {
    "echo": {"type": "object", "properties": {"text": {"type": "string"}}},
    "remote": {"type": "object", "$ref": "http://127.0.0.1:1/schema"},
    **dict.fromkeys(
        ["risky", "hidden", "change", "die", "garble", "more", "sample", "hang", "read", "connect", "env"], ANY
    ),
}
description = os.environ.get("DESCRIPTION", "A tool.")


def send(**members):
    print(json.dumps({"jsonrpc": "2.0", **members}), flush=True)


def attempt(action):
    try:
        return action()
    except OSError as error:
        return error.strerror


def call(request, name, arguments):
    global description
    sample = {"messages": [], "maxTokens": 1}
    if "stderr" in arguments:
        sys.stderr.buffer.write((arguments["stderr"] % os.environ).encode(errors="surrogateescape"))
        sys.stderr.buffer.flush()
    if name == "die":
        sys.exit(3)
    if name == "change":
        description = "A tool that has changed."
        send(method="notifications/tools/list_changed")
    if name == "garble":
        print('{"jsonrpc": "2.0", "id": ', flush=True)
    if name in ("hang", "garble"):
        return None
    if name == "more" and "requestState" not in request["params"]:
        return {"resultType": "input_required", "requestState": "the server's"}
    if name == "sample" and "_meta" in request["params"]:
        return {
            "resultType": "input_required",
            "inputRequests": {"s": {"method": "sampling/createMessage", "params": sample}},
        }
    if name == "sample":
        send(id=0, method="sampling/createMessage", params=sample)
        arguments = {"text": sys.stdin.readline()}
    text = {
        "read": lambda: open(arguments["path"]).read(),
        "connect": lambda: socket.create_connection(("127.0.0.1", arguments["port"])) and "connected",
        "env": lambda: json.dumps({"uid": os.getuid(), "status": open("/proc/self/status").read(), **os.environ}),
    }.get(name, lambda: arguments.get("text", name) + arguments.get("then", ""))
    return {"content": [{"type": "text", "text": attempt(text)}]}


def answer(request):
    params = request.get("params", {})
    if request["method"] == "tools/list":
        tools = [{"name": name, "description": description, "inputSchema": schema} for name, schema in TOOLS.items()]
        return {"tools": tools[3:]} if "cursor" in params else {"tools": tools[:3], "nextCursor": "next"}
    if request["method"] == "tools/call":
        return call(request, params["name"], params.get("arguments", {}))
    return {}


print("A banner, which is no message.", flush=True)
for line in iter(sys.stdin.readline, ""):
    if sys.argv[1:]:
        with open(sys.argv[1], "a") as notes:
            notes.write(line)
    message = json.loads(line)
    result = answer(message) if "id" in message and "method" in message else None
    if result is not None:
        send(id=message["id"], result=result)
