"""`agbpf gateway` in front of a real llama.cpp.

Its model has a token for each byte and only ever says "a", unless a grammar in the request says what it must answer.
That has the address too, so the model writes whatever stands in for it.
"""

import asyncio
import json
import os
import subprocess

import tap
from dialects import CHAT, events_in, refused
from lone import once
from ports import free_port
from served import Served

TOOLS, ADDRESS = os.environ["MODEL_TOOLS"], "maria.keller@acme-mail.org"
MAKE_MODEL = """
import gguf, numpy
out = gguf.GGUFWriter("tiny.gguf", "llama")
for key, value in dict(context_length=2048, embedding_length=32, block_count=1, feed_forward_length=32, head_count=1,
                       layer_norm_rms_eps=1e-5, tokenizer_model="llama", token_types=[2, 3, 3] + [6] * 256,
                       token_list=["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256)]).items():
    getattr(out, "add_" + key)(value)
shapes = {"token_embd": (259, 32), "output": (259, 32), "output_norm": 32, "blk.0.attn_norm": 32, "blk.0.ffn_norm": 32}
shapes |= {"blk.0." + name: (32, 32) for name in "attn_q attn_k attn_v attn_output ffn_gate ffn_up ffn_down".split()}
for name, shape in shapes.items():
    weights = numpy.full(shape, 0.1, "float32")
    if name == "output":
        weights[3 + ord("a")] = 9
    out.add_tensor(name + ".weight", weights)
out.write_header_to_file(), out.write_kv_data_to_file(), out.write_tensors_to_file()
"""
SPEC = """guardrails: {name: personal, detect: email, in: prompts, action: replace},
    rules: {name: small, action: allow, model: mock/tiny}"""


def text_in(answer):
    """Of any of the three APIs."""
    assert answer.status == 200, answer.text
    if events := events_in(answer.body):
        deltas = [each.get("delta") or (each.get("choices") or [{}])[0].get("delta") or {} for each in events]
        return "".join(
            each if isinstance(each, str) else each.get("content") or each.get("text", "") for each in deltas
        )
    whole = json.loads(answer.body)
    return (
        whole["choices"][0]["message"]["content"]
        if "choices" in whole
        else whole.get("output", [whole])[0]["content"][0]["text"]
    )


@once
async def test_llama_cpp_writes_a_stand_in_and_its_tokens_are_counted():
    subprocess.run([TOOLS + "/python/bin/python", "-c", MAKE_MODEL], check=True)
    port, text = free_port(), f"Write-to:{ADDRESS}."
    server = await asyncio.create_subprocess_exec(
        TOOLS + "/conda/bin/llama-server", "-m", "tiny.gguf", "--port", str(port), "-t", "1", stderr=subprocess.DEVNULL
    )
    try:
        async with Served(SPEC, url=f"http://127.0.0.1:{port}/v1") as gateway:
            messages = [{"role": "user", "content": "Hello"}]
            while (await gateway.fetch("GET", "/mock/models")).status != 200:
                assert server.returncode is None
                await asyncio.sleep(0.2)
            for path, members in (
                ("/chat/completions", {"messages": messages, "stream_options": {"include_usage": True}}),
                ("/responses", {"input": messages}),
            ):
                for stream in False, True:
                    request = {"model": "tiny", "stream": stream, "grammar": f'root ::= "{text}"', **members}
                    assert text_in(await gateway.fetch("POST", "/mock" + path, json.dumps(request).encode())) == text
            request = {"model": "tiny", "stream": True, "max_tokens": 3, "messages": messages}
            assert text_in(await gateway.fetch("POST", "/mock/messages", json.dumps(request).encode())) == "aaa"
            assert "rule default" in refused(CHAT, await gateway.call(CHAT, {"model": "other"}))
    finally:
        server.kill()
        await server.wait()
    calls = [each["call"] for each in gateway.records() if "call" in each]
    assert [each["output_tokens"] for each in calls] == [len("Write-to:EMAIL_0123456789ab.") + 1] * 4 + [3], calls
    assert all(each["input_tokens"] > len("Hello") and "estimated" not in each for each in calls), calls


tap.run(globals())
