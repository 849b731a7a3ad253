"""No files of a crate import each other in a circle.

A file depends on the files that define what its `crate::` and `super::` paths name. A re-export
is followed to the definition, so a parent that only re-exports is part of no circle.
"""

import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CRATE_ROOTS = ["stages/*/src/lib.rs", "pipeline/src/lib.rs", "pipeline/src/bin/*/main.rs"]

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | \bb?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])'""",
    re.S | re.X,
)
UNIT_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+(?:;| \{.*?^\})", re.S | re.M)
USE = re.compile(r"\b(pub(?:\([^)]*\))?\s+)?use\s+([^;<]+);")
PATH_IN_CODE = re.compile(r"\b(?:crate|super)(?:::\w+)+")


def imports(tree):
    """Each name that a `use` brings in, with its path. `a::{b, c as d}` brings in `b` and `d`."""
    prefixes, path = [[]], []
    for token in re.findall(r"as\s+\w+|\w+|[*{},]", tree) + [","]:
        if token == "{":
            prefixes.append(prefixes[-1] + path)
            path = []
        elif token in ",}":
            if path:
                alias = path.pop().split()[1] if " " in path[-1] else None
                whole = prefixes[-1] + ([] if path == ["self"] else path)
                yield alias or whole[-1], whole
            if token == "}":
                prefixes.pop()
            path = []
        else:
            path.append(token)


class Module:
    """A file, with the files of its `mod` lines."""

    def __init__(self, file, parent=None):
        self.file, self.parent = file, parent
        self.root = parent.root if parent else self
        text = UNIT_TESTS.sub("", COMMENT_OR_LITERAL.sub("", file.read_text()))
        code = USE.sub("", text)

        self.imported = {}
        self.used = [path.split("::") for path in PATH_IN_CODE.findall(code)]
        for visibility, tree in USE.findall(text):
            for name, path in imports(tree):
                self.imported[name] = path
                if path[0] not in ("crate", "super"):
                    continue
                if not visibility or name in re.findall(r"\w+", code):
                    self.used.append(path)
                # After `use crate::a`, the code reaches further with `a::b`.
                for rest in re.findall(rf"(?<![:\w]){re.escape(name)}::([\w:]+)", code):
                    self.used.append(path + rest.split("::"))

        folder = file.parent if parent is None or file.stem == "mod" else file.with_suffix("")
        self.children = {}
        for name in re.findall(r"\bmod (\w+);", code):
            flat = folder / f"{name}.rs"
            self.children[name] = Module(flat if flat.exists() else folder / name / "mod.rs", self)

    def tree(self):
        yield self
        for child in self.children.values():
            yield from child.tree()

    def owner(self, path):
        """The module that defines what a path names from here, or None for another crate."""
        if not path:
            return self
        first, *rest = path
        known = {"crate": self.root, "super": self.parent, "self": self} | self.children
        if first in known:
            return known[first].owner(rest)
        if first not in self.imported:
            return self
        source = self.imported[first]
        return self.owner(source + rest) if source[0] in known else None


def circle(crate_root):
    """The files of one circle, each of which imports the next. Empty if there is none."""
    importers = TopologicalSorter()
    for module in Module(crate_root).tree():
        for owner in map(module.owner, module.used):
            if owner not in (None, module):
                importers.add(owner.file, module.file)
    try:
        importers.prepare()
    except CycleError as error:
        return [str(file.relative_to(crate_root.parent)) for file in error.args[1]]
    return []


def made_up(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder / "lib.rs"


def test_no_crate_has_a_circle():
    assert all(any(ROOT.glob(pattern)) for pattern in CRATE_ROOTS)
    roots = [root for pattern in CRATE_ROOTS for root in sorted(ROOT.glob(pattern))]
    circles = [
        f"{root.parent.relative_to(ROOT)}: {' -> '.join(files)}"
        for root in roots
        if (files := circle(root))
    ]
    assert not circles, "\n".join(circles)


def test_a_circle_is_found_through_re_exports_and_paths_in_code(tmp_path):
    files = {
        "lib.rs": "mod a;\nmod b;\npub use a::A as Renamed;",
        "a.rs": "use crate::{b::{self, C}};\npub struct A(C);",
        "b/mod.rs": "mod c;\nmod d;\npub(crate) use self::c::C;",
        "b/c.rs": "use super::d::D;\npub struct C(D);",
        "b/d.rs": "pub struct D(Box<crate::Renamed>);",
    }
    assert {"a.rs", "b/c.rs", "b/d.rs"} == set(circle(made_up(tmp_path, files)))


def test_re_exports_comments_and_unit_tests_make_no_circle(tmp_path):
    files = {
        "lib.rs": "mod a;\nmod b;\npub use crate::a::A;\npub use crate::b::B;",
        "a.rs": "use crate::B;\npub struct A(B);",
        "b.rs": "/// [`crate::A`]\npub struct B;\n#[cfg(test)]\nmod tests {\n    use crate::A;\n}",
    }
    assert circle(made_up(tmp_path, files)) == []
