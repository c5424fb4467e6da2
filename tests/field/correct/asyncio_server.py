# An asyncio server on loopback keeps a small store for clients that come and go.
# run => passes clear entries=5
import asyncio
import json

store = {}


async def handle(reader, writer):
    while line := await reader.readline():
        request = json.loads(line)
        previous, store[request["key"]] = store.get(request["key"]), request["value"]
        writer.write(json.dumps({"previous": previous}).encode() + b"\n")
        await writer.drain()
    writer.close()
    await writer.wait_closed()


async def client(port, number):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for i in range(10):
        writer.write(json.dumps({"key": f"key{i}", "value": [number] * 100}).encode() + b"\n")
        json.loads(await reader.readline())
    writer.close()
    await writer.wait_closed()


async def main():
    async with await asyncio.start_server(handle, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        for _ in range(30):
            await asyncio.gather(*(client(port, number) for number in range(10)))
    print(len(store), "keys")


asyncio.run(main())
