"""What MkDocs does to each page, beyond its usual work."""

import html
import re
from importlib import import_module
from pathlib import Path

from math_core import LatexToMathML

FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
LINK = re.compile(r"\[([^\]]*)\]\((?!http)([^)#]+)[^)]*\)")
ALL_NAMES = re.compile(r"<!-- every public name of (\S+) -->")


def on_page_markdown(markdown, page, config, files):
    def unlinked_if_source(link):
        """The site holds no source files, so a link to one is shown as its text alone."""
        target = (Path(page.file.abs_src_path).parent / link[2]).resolve()
        is_source = target.suffix == ".py" or not target.is_relative_to(config.docs_dir)
        return link[1] if is_source and target.exists() else link[0]

    def reference(marker):
        module = import_module(marker[1])
        objects = [getattr(module, name) for name in module.__all__]
        return "\n\n".join(f"::: {public.__module__}.{public.__name__}" for public in objects)

    return ALL_NAMES.sub(reference, LINK.sub(unlinked_if_source, markdown))


def on_page_content(content, page, config, files):
    """Typeset formulas as MathML, which browsers draw with no script. Bad LaTeX stops the build."""
    converter = LatexToMathML()

    def typeset(formula):
        tag, latex = formula[1], html.unescape(formula[2])
        mathml = converter.convert_with_local_state(latex, displaystyle=tag == "div")
        return f'<{tag} class="formula">{mathml}</{tag}>'

    return FORMULA.sub(typeset, content)
