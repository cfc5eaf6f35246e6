"""Usage: run_cell.py ADDRESS CODE. Does what JupyterLab's page does, and prints the cell's output."""

import asyncio
import json
import sys

from tornado.httpclient import AsyncHTTPClient, HTTPRequest
from tornado.websocket import websocket_connect


async def main(address: str, code: str) -> None:
    base, token = address.split("lab?token=")
    headers = {"Authorization": f"token {token}"}
    web = AsyncHTTPClient(defaults={"request_timeout": 120})
    assert b"JupyterLab" in (await web.fetch(address)).body
    created = await web.fetch(f"{base}api/kernels", method="POST", body='{"path": "saved"}', headers=headers)
    channels = f"ws{base[4:]}api/kernels/{json.loads(created.body)['id']}/channels"
    kernel = await websocket_connect(HTTPRequest(channels, headers=headers, request_timeout=120))
    header = {"msg_id": "cell", "msg_type": "execute_request", "session": "test", "version": "5.3"}
    request = {"channel": "shell", "header": header, "parent_header": {}, "metadata": {}}
    await kernel.write_message(json.dumps(request | {"content": {"code": code, "silent": False}}))
    while text := await kernel.read_message():
        message = json.loads(text)
        content = message["content"]
        if message["parent_header"].get("msg_id") == "cell":
            print(content.get("text", content.get("evalue", "")), end="")
            if content.get("execution_state") == "idle":
                return


asyncio.run(asyncio.wait_for(main(*sys.argv[1:]), 170))
