"""Serve a port of plants/ on loopback, as an OpenAI-compatible endpoint that tells only usage.

Like vLLM and llama-server, it takes `add_generation_prompt` and `chat_template_kwargs`.
"""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread


def chat_of(body):
    for message in body["messages"]:
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    chat = {"messages": body["messages"], "tools": body.get("tools")}
    return chat | {
        "add_generation_prompt": body.get("add_generation_prompt", True),
        "variables": body.get("chat_template_kwargs", {}),
    }


@contextmanager
def endpoint(port):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            try:
                status, reply = 200, {"usage": {"prompt_tokens": len(port.chat(chat_of(body)))}}
            except Exception as error:
                status, reply = 500, {"error": repr(error)}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
