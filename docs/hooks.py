"""What MkDocs does beyond its usual work: the API reference, links, formulas and the search."""

import html
import inspect
import json
import re
from pathlib import Path
from pkgutil import resolve_name
from textwrap import indent

from math_core import LatexToMathML

FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>([,.;:)]*)', re.S)
LINK = re.compile(r"\[([^\]]*)\]\((?!http)([^)#]+)[^)]*\)")
#: It names a class, or a module, which stands for all of its `__all__`.
DOCUMENT = re.compile(r"<!-- document (\S+) -->")


def on_page_markdown(markdown, page, config, files):
    def unlinked_if_source(link):
        """The site holds no source files, so a link to one is shown as its text alone."""
        target = (Path(page.file.abs_src_path).parent / link[2]).resolve()
        is_source = target.suffix == ".py" or not target.is_relative_to(config.docs_dir)
        return link[1] if is_source and target.exists() else link[0]

    markdown = LINK.sub(unlinked_if_source, markdown)
    return DOCUMENT.sub(lambda marker: "\n\n".join(reference(resolve_name(marker[1]))), markdown)


def on_page_content(content, page, config, files):
    """Typeset formulas as MathML, which browsers draw with no script. Bad LaTeX stops the build."""
    converter = LatexToMathML()

    def typeset(formula):
        tag, latex, punctuation = formula[1], html.unescape(formula[2]), formula[3]
        mathml = converter.convert_with_local_state(latex, displaystyle=tag == "div")
        return f'<{tag} class="formula">{mathml}{punctuation}</{tag}>'

    return FORMULA.sub(typeset, content)


def on_post_build(config):
    """Let the search work from disk, where a browser loads scripts but no JSON and no worker.

    The theme's own plugin for that fetches a script from another host.
    """
    site = Path(config.site_dir)
    index = json.loads((site / "search/search_index.json").read_text("utf-8"))
    names = [entry for entry in index["docs"] if re.match("api/.*#", entry["location"])]
    for (
        entry
    ) in names:  # A query matches longer words too, and rare ones score best: SVCCV for SVC.
        longer = sum(other["title"].startswith(entry["title"]) for other in names) - 1
        entry["boost"] = 1 + 9 * longer
    (worker,) = site.glob("assets/javascripts/workers/search.*.js")
    blob = f"new Blob([{json.dumps(worker.read_text('utf-8'))}])"
    files = {
        "search_index.json": json.dumps(index),
        "search_index.js": f"var __index = {json.dumps(index)}",
        "worker.js": "Worker = class extends Worker "
        f"{{ constructor() {{ super(URL.createObjectURL({blob})) }} }}",
    }
    for name, text in files.items():
        (site / "search" / name).write_text(text, "utf-8")


def reference(public):
    """Yield the paragraphs that document a module, class or function.

    Documentation plugins misread these docstrings: they take the first of a parameter's choices
    for its default, and give `a, b, c` the default of `a`.
    """
    if inspect.ismodule(public):
        for name in public.__all__:
            yield from reference(getattr(public, name))
        return
    yield f"## {public.__name__}"
    is_class = inspect.isclass(public)
    if not is_class or hasattr(public, "fit"):
        yield f"```python\n{call(public)}\n```"
    yield from docstring(public)
    methods = inspect.getmembers(public, inspect.isfunction) if is_class else []
    ours = [m for name, m in methods if name[0] != "_" and m.__module__.startswith("widemargin")]
    if ours:
        yield "**Methods**"
    for method in ours:
        text = indent("\n\n".join(docstring(method)) or "As in scikit-learn.", "    ")
        yield f"`{call(method)}`\n:{text[1:]}"


def call(function):
    """Return "name(parameters)", without `self` and the annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{function.__name__}{inspect.Signature(bare)}"


def docstring(public):
    """Yield a docstring in NumPy's style as paragraphs of Markdown."""
    summary, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(public) or "", flags=re.M)
    yield summary
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        yield f"**{title}**"
        if title == "Examples":
            yield f"```pycon\n{body.strip()}\n```"
        elif title in ("Parameters", "Attributes"):
            for entry, text in re.findall(r"^(\S.*)((?:\n +.*)*)", body, re.M):
                names, _, kind = entry.partition(" : ")
                yield f"`{names}` {kind}\n:   {text.strip()}" if text else f"`{names}`\n:   {kind}"
        else:
            yield re.sub(r"\n +", ": ", body, count=1)
