"""The demo page in a real browser. Skipped where Chromium is not on the PATH."""

import http.client
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

HOSTILE = '<img src=x onerror="window.ran=1"> ${window.ran=1} {{value}} **a**'
TEXT = f"{HOSTILE} It is Odile."
SERVE = """
import sys, tiny
from hf_mrc import cli, commands
from hf_mrc.modeling import processing_writer

text, generator = sys.argv[1:]
load, oracle = commands.load_pipeline, tiny.oracle("wordpiece", text, "Odile")
commands.load_pipeline = lambda task, name, **options: load(task, name) if name == generator else oracle
processing_writer.as_written = lambda *_: "Is it <i>so</i>?"
cli.main(["demo", "--generator", generator])
"""

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="it needs Chromium")


@pytest.fixture(scope="module")
def port(checkpoints):
    command = [sys.executable, "-u", "-c", SERVE, TEXT, str(checkpoints / "seq2seq")]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(int(match[1]) for line in server.stdout if (match := re.search(r"127.0.0.1:(\d+)", line)))
        finally:
            server.terminate()


def test_a_text_is_uploaded_asked_about_and_stays_text(port, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    (tmp_path / "good.txt").write_text(f"\ufeff{TEXT}")
    (tmp_path / "bad.txt").write_bytes("café".encode("latin-1"))
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page, elsewhere = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: elsewhere.append(route.request.url))
        page.goto(f"http://127.0.0.1:{port}")
        page.locator("input[type=file]").set_input_files(tmp_path / "bad.txt")
        expect(page.get_by_text("The file is not UTF-8 text")).to_be_visible()
        page.locator("input[type=file]").set_input_files(tmp_path / "good.txt")
        expect(page.get_by_label("Text", exact=True)).to_have_value(TEXT)

        turns = page.locator("#conversation .turn")
        for count, question in enumerate(["Who is the keeper?", HOSTILE], 1):
            page.get_by_placeholder("Who bought").fill(question)
            page.get_by_role("button", name="Answer").click()
            expect(turns).to_have_count(count)
        expect(turns.last).to_have_text(f"{HOSTILE}Odile100%{TEXT}")
        expect(turns.last.locator("mark")).to_have_text("Odile")
        page.get_by_role("button", name="New conversation").click()
        expect(turns).to_have_count(0)

        page.get_by_role("tab", name="Write questions").click()
        page.get_by_role("button", name="Write questions about the text").click()
        expect(page.locator("#questions .turn").last).to_contain_text("Is it <i>so</i>?")
        assert page.evaluate("window.ran") is None and elsewhere == []


def test_it_answers_on_loopback_and_to_its_own_name_alone(port):
    def status(host):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/config", headers={"Host": host})
        return connection.getresponse().status

    assert (status(f"localhost:{port}"), status("elsewhere.invalid")) == (200, 400)
    listening = [each for each in psutil.net_connections() if each.status == "LISTEN" and each.laddr.port == port]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
