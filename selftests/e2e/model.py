"""model.py STEPS RESULTS [CERTIFICATE]: a scripted model on loopback port 7090, for Codex, Claude Code and Gemini CLI.

STEPS holds shell commands, each ended by NUL. It has the agent run them in order, and leaves the agent's latest
request in RESULTS.request. For Codex it also writes a line of "NUMBER EXIT-STATUS" for each to RESULTS, with its output
to RESULTS.NUMBER. RESULTS.keys has the key that came with each request.
"""

import http.server
import json
import re
import ssl
import sys

PATIENCE_MS = 30000

STEPS = []


def call(number, turn, name, **arguments):
    return {"type": "function_call", "call_id": f"step-{number}-{turn}", "name": name,
            "arguments": json.dumps(arguments | {"yield_time_ms": PATIENCE_MS})}


def next_item(history):
    outputs = [item for item in history if item.get("type") == "function_call_output"]
    number = -1
    if outputs:
        number, text = int(outputs[-1]["call_id"].split("-")[1]), str(outputs[-1]["output"])
        with open(f"{sys.argv[2]}.{number}", "a", encoding="utf-8") as transcript:
            transcript.write(text)
        if running := re.search(r"Process running with session ID (\d+)", text):
            return call(number, len(outputs), "write_stdin", session_id=int(running[1]), chars="")
        status = re.search(r"(?:exited with code|Exit code:) (\d+)", text)
        with open(sys.argv[2], "a", encoding="utf-8") as results:
            print(number, status[1] if status else "unknown", file=results)
    if number + 1 == len(STEPS):
        return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "All done."}]}
    command = STEPS[number + 1]
    return call(number + 1, len(outputs), "exec_command", cmd=command, tty=command.startswith("test -t"))


def for_codex(request):
    item = next_item(request["input"]) if "exec_command" in json.dumps(request) else {
        "type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "A title"}]}
    return [{"type": "response.created", "response": {"id": "response"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "response"}}]


def next_step(request, mark):
    done = json.dumps(request.get("messages") or request["contents"]).count(mark)
    return (done, STEPS[done]) if request.get("tools") and done < len(STEPS) else (done, None)


def for_claude(request):
    number, command = next_step(request, '"tool_result"')
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "All done."}
    if command:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    usage = {"input_tokens": 1, "output_tokens": 1}
    return [{"type": "message_start", "message": {"id": f"msg_{number}", "type": "message", "role": "assistant",
                                                  "model": request["model"], "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if command else "end_turn"}, "usage": usage},
            {"type": "message_stop"}]


def for_gemini(request):
    _, command = next_step(request, '"functionResponse"')
    part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}} if command else {
        "text": "All done."}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def events_for(request):
    respond = for_codex if "input" in request else for_claude if "messages" in request else for_gemini
    for event in respond(request):
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {json.dumps(event)}\n\n".encode()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(body)
        if key := self.headers["X-Api-Key"] or self.headers["Authorization"]:
            with open(f"{sys.argv[2]}.keys", "a", encoding="utf-8") as keys:
                print(key, file=keys)
        if request.get("tools") or b"exec_command" in body:
            with open(f"{sys.argv[2]}.request", "wb") as latest:
                latest.write(body)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.writelines(events_for(request))


def main():
    with open(sys.argv[1], encoding="utf-8") as file:
        STEPS.extend(file.read().split("\0")[:-1])
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 7090), Handler)
    if sys.argv[3:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(sys.argv[3])
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()


if __name__ == "__main__":
    main()
