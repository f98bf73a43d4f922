"""Tiny decoders with both kinds of tokenizer, and an OpenAI-compatible mock on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product

import pytest
from click.testing import CliRunner

from hebspace_cli.cli.main import cli

SENTENCES = [
    "הילדים הלכו לבית הספר בבוקר.",
    "מחר ירד גשם בצפון הארץ.",
    "קנינו לחם וגבינה בשוק.",
    "הרכבת יצאה מהתחנה בזמן.",
]
CHAT_TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content[-40:] }}\n{% endfor %}answer:\n"


def byte_level_tokenizer():
    """Like GPT-2's. So few merges leave tokens that end inside a letter."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import PreTrainedTokenizerFast

    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(SENTENCES, 290, special_tokens=["</s>"], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=trained._tokenizer, eos_token="</s>")
    tokenizer.add_tokens(["עולם"])
    tokenizer.chat_template = CHAT_TEMPLATE
    return tokenizer


def sentencepiece_tokenizer():
    """Like Mistral's: a start token, no padding token, and bytes for what it has no piece for."""
    from tokenizers import SentencePieceBPETokenizer
    from transformers import LlamaTokenizer

    trained = SentencePieceBPETokenizer()
    trained.train_from_iterator(SENTENCES * 2, 60, show_progress=False)
    model = json.loads(trained.to_str())["model"]
    fallback = [f"<0x{byte:02X}>" for byte in range(256)]
    tokens = dict.fromkeys(["<unk>", "<s>", "</s>", *fallback, *model["vocab"]])
    return LlamaTokenizer(
        vocab={token: number for number, token in enumerate(tokens)},
        merges=list(map(tuple, model["merges"])),
        add_bos_token=True,
    )


@pytest.fixture(scope="session")
def decoders(tmp_path_factory):
    """Folders of untrained models, by kind of tokenizer."""
    import transformers as hf

    hf.set_seed(0)
    byte_level, sentencepiece = byte_level_tokenizer(), sentencepiece_tokenizer()
    no_dropout = dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], 0.0)
    gpt2 = hf.GPT2Config(
        vocab_size=len(byte_level),
        n_positions=320,
        n_embd=32,
        n_layer=1,
        n_head=2,
        bos_token_id=0,
        eos_token_id=0,
        **no_dropout,
    )
    mistral = hf.MistralConfig(
        vocab_size=len(sentencepiece) + 5,  # real models have rows that no token names
        max_position_embeddings=320,
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        num_key_value_heads=2,
    )
    folders = {}
    for kind, tokenizer, config in [
        ("byte-level", byte_level, gpt2),
        ("sentencepiece", sentencepiece, mistral),
    ]:
        folders[kind] = tmp_path_factory.mktemp(kind)
        tokenizer.save_pretrained(folders[kind])
        hf.AutoModelForCausalLM.from_config(config).save_pretrained(folders[kind])
    return folders


@pytest.fixture(params=["byte-level", "sentencepiece"])
def decoder_folder(request, decoders):
    return decoders[request.param]


@pytest.fixture
def clean_text(tmp_path):
    path = tmp_path / "clean.txt"
    # Training drops repeats, so each sentence comes in 50 forms.
    endings = ["".join(marks) for marks in product(".!?,", repeat=3)][:50]
    lines = (sentence[:-1] + ending for ending in endings for sentence in SENTENCES)
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


@pytest.fixture
def pairs_file(tmp_path):
    """Writes labelled pairs from texts in which `~` marks a missing space."""

    def write(*texts):
        rows = [{"input": t.replace("~", ""), "output": t.replace("~", " ")} for t in texts]
        path = tmp_path / "pairs.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write


@pytest.fixture
def llm():
    """Runs `hebspace llm` in this process, which saves importing torch each time."""

    def run(*arguments, ok=True):
        done = CliRunner().invoke(cli, ["llm", *map(str, arguments)], catch_exceptions=False)
        assert (done.exit_code == 0) == ok, done.output
        return done

    return run


class MockHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({"path": self.path, "headers": self.headers, "body": body})
        chat = "messages" in body
        reply = self.server.respond(body["messages"][-1]["content"] if chat else body["prompt"])
        if reply is None:  # hang up
            return
        if isinstance(reply, str):
            choice = {"message": {"content": reply}} if chat else {"text": reply}
            reply = 200, {"choices": [{**choice, "finish_reason": "stop"}]}
        status, content, *headers = reply
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in [*headers, ("Content-Type", "application/json")]:
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Set `respond(text)` to return an answer, `(status, body, *headers)`, or None to hang up."""
    monkeypatch.delenv("HEBSPACE_API_KEY", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHandler) as mock:
        mock.url = f"http://127.0.0.1:{mock.server_port}/v1"
        mock.requests = []
        mock.respond = lambda text: text
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()
