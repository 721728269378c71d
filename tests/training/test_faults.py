"""What a kill, a full disk, a damaged checkpoint or a hostile file may not do."""

import json
import os
import pickle
import resource
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers import AutoModel, pipeline

import hf_mrc
import tiny
from hf_mrc import runs
from hf_mrc.cli import main


@pytest.fixture
def settings(checkpoints, tmp_path):
    data = tiny.write_jsonl(tmp_path / "data.jsonl", tiny.many_examples(30))
    start = {"model": str(checkpoints / "multitask"), "train_file": data, "output_dir": str(tmp_path / "out")}
    return start | {"max_steps": 6, "save_steps": 2, "dropout": 0.1, "learning_rate": 0.01}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def weights(folder):
    return {name: weight.clone() for name, weight in load_file(f"{folder}/model.safetensors").items()}


# Each forked run is killed just before one of its changes to the disk, and so all stages of all saves are met.
KILLED = """
import itertools, json, os, signal, sys, torch
from hf_mrc import runs

torch.set_num_threads(1)
settings, CHANGES = json.loads(sys.argv[1]), ("os.mkdir", "os.remove", "os.rename", "os.rmdir")

def run(folder, moment):
    changes = itertools.count()
    def watch(event, details):
        is_change = event in CHANGES or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR))
        if is_change and folder in str(details[0]) and next(changes) == moment:
            os.kill(os.getpid(), signal.SIGKILL)
    if not (child := os.fork()):
        sys.addaudithook(watch)
        runs.train(settings | {"output_dir": folder, "resume_from_checkpoint": "true"})
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

runs.prepare(settings)  # The children need not import again.
for moment in itertools.count(3, 9):
    if run(f"killed-{moment}", moment) == 0:
        break
    assert run(f"killed-{moment}", -1) == 0
"""


def test_a_run_killed_at_any_moment_resumes_to_the_same_weights(settings, checkpoints, tmp_path):
    settings["model"] = str(checkpoints / "span")
    tiny.run_python("-c", KILLED, json.dumps(settings), cwd=tmp_path, TOKENIZERS_PARALLELISM="false")
    *killed, whole = sorted(tmp_path.glob("killed-*"), key=lambda folder: int(folder.name.partition("-")[2]))
    assert len(killed) > 6
    for folder in killed:
        torch.testing.assert_close(weights(folder), weights(whole), atol=0, rtol=0)


@contextmanager
def room_for(size):
    """Writes past `size` bytes fail, as on a full disk."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(("share_of_the_weights", "saves"), [(0.5, "no"), (0.5, "steps"), (1.5, "steps")])
def test_a_full_disk_loses_nothing_that_was_finished(settings, capsys, share_of_the_weights, saves):
    folder = runs.train(settings).output_dir
    before = contents(folder)
    longer = settings | {"max_steps": 8, "resume_from_checkpoint": "true", "save_strategy": saves}
    room = int(share_of_the_weights * (folder / "model.safetensors").stat().st_size)
    with room_for(room), pytest.raises(OSError, match="could not be saved"):
        runs.train(longer)
    assert contents(folder).items() >= before.items()
    assert weights(runs.train(longer).output_dir).keys() == weights(folder / "checkpoint-6").keys()


def test_a_full_disk_leaves_an_earlier_output(checkpoints, tmp_path, capsys):
    data, output = tiny.write_jsonl(tmp_path / "data.jsonl", tiny.many_examples(900)), tmp_path / "earlier.jsonl"
    output.write_text("earlier")
    with room_for(50_000), pytest.raises(SystemExit, match="too large"):
        main(["convert", "--data", data, "--output", str(output)])
    assert output.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_a_failed_upload_leaves_the_finished_run(settings, monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError("the Hub is down")

    monkeypatch.setattr(hf_mrc.MultiTaskTrainer, "init_hf_repo", lambda self, **_: None)
    monkeypatch.setattr(hf_mrc.MultiTaskTrainer, "push_to_hub", refuse)
    with pytest.raises(ConnectionError):
        runs.train(settings | {"push_to_hub": True, "hub_strategy": "end", "hub_model_id": "org/name"})
    assert pipeline("question-answering", settings["output_dir"])(tiny.EXAMPLES[0])["score"] > 0


def truncate(path):
    path.write_bytes(path.read_bytes()[:-200])


def change_weights(folder, change):
    save_file(change(weights(folder)), folder / "model.safetensors", {"format": "pt"})


def change_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


DAMAGE = {
    "truncated": (lambda folder: truncate(folder / "model.safetensors"), "damaged"),
    "incomplete": (
        lambda folder: change_weights(folder, lambda each: dict(sorted(each.items())[1:])),
        "lacks 1 weights",
    ),
    "resized": (lambda folder: change_weights(folder, lambda each: {k: v[1:] for k, v in each.items()}), "damaged"),
    "newer": (lambda folder: change_config(folder, hf_mrc={"format": 2}), "format 2"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_neither_used_nor_resumed(settings, damage):
    harm, message = DAMAGE[damage]
    folder = runs.train(settings | {"max_steps": 2}).output_dir / "checkpoint-2"
    harm(folder)
    with pytest.raises((LookupError, ValueError), match=message):
        pipeline("question-answering", str(folder))
    with pytest.raises(ValueError, match=message):
        runs.train(settings | {"resume_from_checkpoint": "true"})


def test_weights_under_their_older_names_are_resumed_too(settings, checkpoints):
    settings |= {"model": str(checkpoints / "span"), "max_steps": 4}
    expected = weights(folder := runs.train(settings).output_dir)
    shutil.rmtree(folder / "checkpoint-4")
    change_weights(
        folder / "checkpoint-2", lambda each: {k.replace("Norm.weight", "Norm.gamma"): v for k, v in each.items()}
    )
    runs.train(settings | {"resume_from_checkpoint": "true"})
    torch.testing.assert_close(weights(folder), expected, atol=0, rtol=0)


@pytest.mark.parametrize("name", tiny.MODELS)
def test_auto_model_too_refuses_a_checkpoint_that_lacks_a_weight(name, tmp_path):
    model, _ = tiny.MODELS[name]()
    model.save_pretrained(tmp_path)
    change_weights(tmp_path, lambda each: dict(sorted(each.items())[1:]))
    is_stock = name in ("span", "seq2seq")
    with pytest.raises((LookupError, ValueError), match="lacks"):
        pipeline("question-answering", str(tmp_path)) if is_stock else AutoModel.from_pretrained(tmp_path)


class Touch:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_no_pickle_runs(settings, tmp_path):
    folder, mark = runs.train(settings | {"max_steps": 2}).output_dir, tmp_path / "ran"
    (folder / "model.safetensors").unlink()
    for name in ("pytorch_model.bin", "checkpoint-2/training_args.bin", "checkpoint-2/optimizer.pt"):
        torch.save(Touch(mark), folder / name)
    (tmp_path / "data.pkl").write_bytes(pickle.dumps(Touch(mark)))
    with pytest.raises(LookupError, match="pickle"):
        pipeline("question-answering", str(folder))
    with pytest.raises(ValueError, match="damaged"):
        runs.train(settings | {"resume_from_checkpoint": "true"})
    with pytest.raises(ValueError, match="pickle"):
        hf_mrc.load_corpus(tmp_path / "data.pkl")
    assert not mark.exists()


@pytest.mark.parametrize("family", ["multitask", "span"])
def test_a_checkpoints_own_code_never_runs(checkpoints, settings, tmp_path, monkeypatch, family):
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    folder, mark = shutil.copytree(checkpoints / family, tmp_path / "model"), tmp_path / "ran"
    for path in [*folder.glob("*.py"), folder / "own.py"]:
        path.write_text(f"import os; os.mkdir({str(mark)!r})")
    words = json.loads((folder / "tokenizer_config.json").read_text())
    words |= {"auto_map": {"AutoTokenizer": [None, "own.Words"]}, "tokenizer_class": "Words"}
    (folder / "tokenizer_config.json").write_text(json.dumps(words))
    data = ["--model", str(folder), "--data", settings["train_file"]]
    training = ["span-squad2", "--family", family, *(f"--{k}={v}" for k, v in (settings | {"model": folder}).items())]
    for model_type in ({}, {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}):
        change_config(folder, **model_type)
        for command in (["evaluate", *data], ["train", *training, "--overwrite"]):
            with suppress(SystemExit):
                main(command)
    assert not mark.exists()


def test_each_loss_and_metric_reaches_tensorboard_and_the_token_does_not(settings, capfd):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    watched = {"report_to": "tensorboard", "logging_steps": 2, "hub_token": "hf_secretsecret", "log_level": "debug"}
    folder = runs.train(settings | watched).output_dir
    transformers.logging.set_verbosity_warning()
    events = [EventAccumulator(str(path)).Reload() for path in folder.rglob("events.*")]
    tags = {tag for each in events for tag in each.Tags()["scalars"]}
    assert tags >= {"train/generation_loss", "train/extraction_loss", "train/type_loss", "eval/f1", "eval/exact_match"}
    assert not any(b"hf_secretsecret" in content for content in contents(folder).values())
    assert "hf_secretsecret" not in "".join(capfd.readouterr())


CAPPED = """
import re, resource, sys
from hf_mrc import cli, runs, prediction_files
used = int(re.search(r"VmData:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 2**31, used + 2**31))
for command in sys.argv[1:]:
    try:
        cli.main(command.split())
    except SystemExit as stop:
        print(stop.code)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    tiny.write_jsonl(tmp_path / "data.jsonl", tiny.EXAMPLES)
    laughs = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
    (tmp_path / "laughs.yaml").write_text(f"a0: &a0 [x]\n{laughs}frozen: *a12")
    for name in ("deep.yaml", "deep.json"):
        (tmp_path / name).write_text("[" * 200_000)
    for name in ("huge.txt", "huge.csv", "huge.yaml"):
        with (tmp_path / name).open("w") as file:
            file.truncate(2**33)  # A sparse file takes no room.
    messages = {
        "train laughs.yaml": "12 aliases",
        "train deep.yaml": "20 levels",
        "train huge.yaml": "1,000,000 bytes",
        "ask Who? --context huge.txt": "50,000,000 characters",
        "synthesize --documents huge.txt --output o.jsonl": "50,000,000 characters",
        "convert --data huge.csv --output o.jsonl": "20,000,000 characters",
        "convert --data deep.json --output o.jsonl": "nested too deeply",
        "evaluate --data data.jsonl --predictions deep.json": "nested too deeply",
        "evaluate --data data.jsonl --predictions huge.txt": "500,000,000 characters",
    }
    lines = tiny.run_python("-c", CAPPED, *messages, cwd=tmp_path).splitlines()
    assert [message for message, line in zip(messages.values(), lines, strict=True) if message not in line] == []


def test_no_network_gives_one_line(tmp_path):
    (tmp_path / "a.txt").write_text("Odile keeps the lock.")
    with socket.socket() as closed:  # Bound and not listening, so it refuses connections.
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_OFFLINE": "0", "NO_PROXY": "*"}
        command = [sys.executable, "-m", "hf_mrc", "ask", "Who?", "--context", "a.txt", "--model", "org/absent"]
        environment = os.environ | hub | {"HF_HOME": str(tmp_path)}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "connect" in done.stderr, done.stderr
