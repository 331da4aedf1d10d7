"""The current libllama, for tests. Each call is a child process with one thread."""

import os
import re
import struct
import subprocess

import numpy as np


class LlamaError(AssertionError):
    """libllama refused a model or aborted. The message ends with its log."""


class LibLlama:
    """Runs token ids through a model, which needs no tokenizer, and tokenizes texts.

    The calls that run a model take these switches, all off by default:

    f32_cache        keys and values are cached as F32, not F16
    flash_attention  libllama may use flash attention, as it does for users
    full_context     the context is the model's own, not just long enough for the tokens; LongRoPE
                     picks its factors by that
    """

    def __init__(self, program):
        self.program = program

    def logits(self, model, tokens, **switches):
        """A row for each token. An encoder and its decoder are both given the same tokens."""
        return self._run("logits", model, tokens, **switches)

    def embeddings(self, model, tokens, **switches):
        """The last hidden state of each token."""
        return self._run("embeddings", model, tokens, **switches)

    def pooled(self, model, tokens, **switches):
        """One embedding, pooled as the model's metadata says, and not normalised."""
        return self._run("pooled", model, tokens, **switches)[0]

    def tokenize(self, model, texts, *, add_special=False, parse_special=False):
        """A list of ids for each text. The model needs no tensors."""
        records = [text.encode() for text in texts]
        switches = {"add_special": add_special, "parse_special": parse_special}
        return [ids.tolist() for ids in self._ask("tokenize", model, records, switches, np.int32)]

    def special_tokens(self, model):
        """The ids "bos" and "eos", each -1 if absent, and the set of "stops" that end a reply."""
        (bos, eos), stops = self._ask("special", model, [], {}, np.int32)
        return {"bos": int(bos), "eos": int(eos), "stops": set(stops.tolist())}

    def buffers(self, model, ctx, *, q8_cache=False):
        """The bytes of each kind of buffer that it logs: "model", "KV", "RS" and "compute".

        The log rounds each to 0.01 MiB. "rounding" is the most that this can add up to.
        """
        log = self._call("allocate", model, [struct.pack("=I", ctx)], {"q8_cache": q8_cache}).stderr
        found = re.findall(rb"(\w+) buffer size = +([\d.]+) MiB", log)
        sizes = dict.fromkeys(("model", "KV", "RS", "compute", "output"), 0.0)
        for kind, size in found:
            sizes[kind.decode()] = sizes.get(kind.decode(), 0) + float(size) * 2**20
        return sizes | {"rounding": len(found) * 0.005 * 2**20}

    def _run(
        self, action, model, tokens, *, f32_cache=False, flash_attention=False, full_context=False
    ):
        switches = {
            "f32_cache": f32_cache,
            "flash_attention": flash_attention,
            "full_context": full_context,
        }
        record = np.asarray(tokens, np.int32).tobytes()
        return np.stack(self._ask(action, model, [record], switches, np.float32))

    def _call(self, action, model, records, switches):
        result = subprocess.run(
            [self.program, action, model, *(name for name, is_on in switches.items() if is_on)],
            input=b"".join(struct.pack("=I", len(record)) + record for record in records),
            capture_output=True,
            # Otherwise it starts a debugger when it aborts.
            env=os.environ | {"GGML_NO_BACKTRACE": "1"},
            timeout=300,
            check=False,
        )
        if result.returncode != 0:
            log = "\n".join(result.stderr.decode(errors="replace").splitlines()[-12:])
            raise LlamaError(f"{model}: libllama ended with {result.returncode}:\n{log}")
        return result

    def _ask(self, action, model, records, switches, dtype):
        result = self._call(action, model, records, switches)
        answers, at = [], 0
        while at < len(result.stdout):
            (size,) = struct.unpack_from("=I", result.stdout, at)
            answers.append(np.frombuffer(result.stdout, dtype, size // 4, at + 4))
            at += 4 + size
        return answers
