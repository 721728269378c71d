"""A local web page for asking and writing questions. All that users or models write is escaped here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

from .conversation import excerpt, read_text
from .modeling.questions import is_sound
from .modeling.readings import Result

try:
    import gradio as gr
except ImportError as error:
    raise ImportError("The demo needs Gradio: install hf_mrc with the extra `demo`.") from error

MAX_CHARACTERS = 1_000_000
_AROUND_EVIDENCE, _MOST_QUESTIONS = 80, 12
_SAMPLE = (
    "The lock at Marren opened in 1874, and Odile Varga has kept it for eleven years. In April her neighbour Mirela "
    "bought an old skiff from a fisherman. She paid 300 euros for it and painted it blue. Fog is common on the canal "
    "in spring, so barges sound their horns at every bend."
)
_STYLE = """
.turn { border-left: 3px solid var(--color-accent); padding: 0 0 0 12px; margin: 0 0 14px; overflow-wrap: anywhere }
.turn .answer { font-weight: 600 }
.turn .evidence, .turn .score { opacity: 0.8; font-size: 0.9em }
.turn meter { margin: 0 6px 0 12px; width: 60px }
.turn mark { background: #fde68a; color: #000 }
"""

Turns = list[tuple[str, Result]]


def serve(ask: Callable[..., Result], load_writer: Callable[[], Any], port: int | None) -> None:
    from fastapi.middleware import Middleware
    from fastapi.middleware.trustedhost import TrustedHostMiddleware

    _page(ask, load_writer).launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        run_history=False,
        footer_links=[],
        max_file_size=4 * MAX_CHARACTERS,
        # Another site could otherwise point a name of its own at this address.
        app_kwargs={"middleware": [Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])]},
        theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),  # No web fonts.
        css=_STYLE,
    )


def _page(ask: Callable[..., Result], load_writer: Callable[[], Any]) -> Any:
    def answer(text: str, question: str, earlier: tuple[str, Turns]) -> tuple[str, tuple[str, Turns], str]:
        turns = earlier[1] if earlier[0] == text else []  # Another text begins another conversation.
        with _shown_errors():
            if not question.strip():
                raise ValueError("Type a question first.")
            history = [(asked, result["answer"]) for asked, result in turns]
            turns = [*turns, (question, ask(question=question, context=_checked(text), history=history))]
        return _html(text, turns), (text, turns), ""

    def write(text: str) -> str:
        with _shown_errors():
            text, writer = _checked(text), load_writer()
            (spans,) = writer.processor.proposals(writer.model, [text])
            if not spans:
                raise ValueError("Nothing was found to ask about.")
            chosen = spans[:: -(-len(spans) // _MOST_QUESTIONS)]
            results = writer(context=text, answer=[{"text": text[start:end], "start": start} for start, end in chosen])
        return _html(text, [(each["question"], each) for each in results if is_sound(each)])

    def upload(path: str) -> str:
        with _shown_errors():
            return _checked(read_text(path, shown_as="The file"))

    with gr.Blocks(title="hf_mrc", analytics_enabled=False, fill_width=True, delete_cache=(60, 60)) as page:
        state = gr.State(("", []))
        with gr.Row():
            with gr.Column():
                text = gr.Textbox(_SAMPLE, label="Text", lines=12, max_lines=24)
                file = gr.UploadButton("Upload a text file")
            with gr.Column(), gr.Tabs():
                with gr.Tab("Ask"):
                    conversation = gr.HTML(elem_id="conversation", max_height=480, autoscroll=True)
                    question = gr.Textbox(label="Question", placeholder="Who bought a skiff?", submit_btn="Answer")
                    restart = gr.Button("New conversation", size="sm")
                with gr.Tab("Write questions"):
                    start = gr.Button("Write questions about the text", variant="primary")
                    questions = gr.HTML(elem_id="questions")
        file.upload(upload, file, text)
        question.submit(answer, [text, question, state], [conversation, state, question])
        restart.click(lambda: ("", ("", [])), None, [conversation, state])
        start.click(write, text, questions)
    return page


@contextmanager
def _shown_errors() -> Iterator[None]:
    try:
        yield
    except (LookupError, OSError, ValueError) as error:
        raise gr.Error(escape(str(error)), print_exception=False) from error


def _checked(text: str) -> str:
    if not text.strip():
        raise ValueError("Paste or upload a text first.")
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"The page takes up to {MAX_CHARACTERS:,} characters. `hf-mrc ask` reads longer texts.")
    return text


def _html(text: str, turns: Turns) -> str:
    return "".join(
        f'<div class="turn"><div>{_text(question)}</div>'
        f'<div><span class="answer">{_text(result["answer"] or "No answer")}</span>'
        f'<meter value="{result["score"]:.2f}"></meter><span class="score">{result["score"]:.0%}</span></div>'
        f'<div class="evidence">{_evidence(text, result)}</div></div>'
        for question, result in turns
    )


def _evidence(text: str, result: Result) -> str:
    if result["start"] == result["end"]:
        return ""
    before, evidence, after = map(_text, excerpt(text, result, _AROUND_EVIDENCE))
    return f"{before}<mark>{evidence}</mark>{after}"


def _text(text: str) -> str:
    # Gradio runs the value through two template languages, whose marks all have braces.
    return escape(text).replace("{", "&#123;").replace("}", "&#125;")
