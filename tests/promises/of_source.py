"""The facts that the binary doesn't list. They are read from the checkout, as rustfmt lays it out."""

import ast
import dataclasses
import inspect
import re
from collections.abc import Iterator

import osmos
from sandbox import CHECKOUT

MODEL = "crates/osmos-model/src"


def read(pattern: str) -> str:
    """The files that match, without their comments."""
    text = "\n".join(path.read_text() for path in sorted(CHECKOUT.glob(pattern)))
    return re.sub(r"^ *//.*\n", "", text, flags=re.M)


def variables() -> Iterator[str]:
    source = read("crates/*/src/**/*.rs") + read("python/osmos/*.py")
    yield from re.findall(r'"((?:OSMOS|OTEL)_[A-Z_]*[A-Z])"', source)
    if "EnvResourceDetector::new()" in source:
        yield "OTEL_RESOURCE_ATTRIBUTES"
    yield from re.findall(r'"([A-Z]+_API_KEY)"', source)
    yield from re.findall(r'\b(?:variable|env::var|moved)\("([A-Z_]+)"\)', source)


def event_types() -> Iterator[str]:
    for group, kinds in re.findall(r"^    (posted|medium) \{(.*?)\}", read(f"{MODEL}/kind.rs"), re.M | re.S):
        sender = "agents" if group == "posted" else "the medium"
        yield from (f"{name} is from {sender}" for name in re.findall(r'"(.+)"', kinds))


def refusals() -> Iterator[str]:
    return map(" ".join, re.findall(r'^    \w+ = "(\w+)" (\d+),', read(f"{MODEL}/refusal.rs"), re.M))


def team_file() -> Iterator[str]:
    """`*` stands for a name of the user's, and `[]` for a list."""
    source = read(f"{MODEL}/body.rs") + read(f"{MODEL}/team/*.rs")
    source = re.sub(r"#\[serde\(skip\)]\n.*", "", source)
    items = dict(re.findall(r"^pub (?:struct|enum) (\w+) \{(.*?)^\}", source, re.M | re.S))

    def keys(path: str, kind: str) -> Iterator[str]:
        if inner := re.fullmatch(r"(Option|Vec|BTreeMap)<(?:\w+, )?(.+)>", kind):
            yield from keys(path + {"Option": "", "Vec": "[]", "BTreeMap": ".*"}[inner[1]], inner[2])
        elif fields := re.findall(r"^    pub (?:r#)?(\w+): (.+),", items.get(kind, ""), re.M):
            for name, of_field in fields:
                yield from keys(f"{path}.{name}".lstrip("."), of_field)
        elif variants := re.findall(r"^    (\w+),", items.get(kind, ""), re.M):
            yield from (f"{path} = {re.sub(r'(?<=.)(?=[A-Z])', '_', name).lower()}" for name in variants)
        else:
            yield path

    yield from keys("", "Team")
    yield from (f"preset = {path.stem}" for path in CHECKOUT.glob("crates/osmos-team/presets/*.toml"))


def team_resource() -> Iterator[str]:
    above: list[tuple[int, str]] = []
    for indent, key, value in re.findall(r"^([ -]*)(\w+):(.*)", read("deploy/helm/osmos/crds/*.yaml"), re.M):
        above = [*(level for level in above if level[0] < len(indent)), (len(indent), key)]
        keys = [name for _, name in above]
        if keys in (["spec", "group"], ["spec", "names", "kind"], ["spec", "versions", "name"]):
            yield f"{'.'.join(keys[1:])} ={value}"
        elif key == "type" and value and "openAPIV3Schema" in keys[:-2]:
            path = ".".join(keys[keys.index("openAPIV3Schema") + 1 : -1]).replace(".items", "[]")
            yield f"{path.replace('additionalProperties', '*').replace('properties.', '')}:{value}"


def python() -> Iterator[str]:
    # An adapter can't be imported without its framework.
    for path in CHECKOUT.glob("python/osmos/*.py"):
        module = "osmos" if path.stem == "__init__" else f"osmos.{path.stem}"
        for names in re.findall(r"^__all__ = (\[.*?])", path.read_text(), re.M | re.S):
            yield from (f"{module}.{name}" for name in ast.literal_eval(names))
    for name in osmos.__all__:
        item = getattr(osmos, name)
        if not inspect.isclass(item) or osmos.Refusal in item.__mro__[1:]:
            continue
        if dataclasses.is_dataclass(item):
            names = [field.name for field in dataclasses.fields(item)]
            yield from (f"osmos.{name}.{field}" for field in names if not field.startswith("_"))
        for member, value in inspect.getmembers(item):
            if not member.startswith("_") and not hasattr(Exception, member):
                yield f"osmos.{name}.{member}"
                if inspect.isfunction(value):
                    parameters = list(inspect.signature(value).parameters)[1:]
                    yield from (f"osmos.{name}.{member}({parameter})" for parameter in parameters)


def embed() -> Iterator[str]:
    source = re.sub(r"#\[doc\(hidden\)]\n.*", "", read("crates/osmos-node/src/embed/*.rs"))
    for names in re.findall(r"^pub use [\w:]+::\{?([\w,\s]+)\}?;", source, re.M):
        yield from (f"{name} is exported" for name in re.findall(r"\w+", names))
    for attributes, kind, name in re.findall(r"^((?:#.*\n)*)pub (?:async )?(?!use)(\w+) (\w+)", source, re.M):
        yield f"{name} is a {kind}"
        for derived in re.findall(r"derive\((.*)\)", attributes):
            yield from (f"{name} implements {trait}" for trait in derived.split(", "))
    for trait, name in re.findall(r"^impl (?:[\w:]+::)?(\S+) for (\w+)", source, re.M):
        yield f"{name} implements {trait}"
    for name, block in re.findall(r"^(?:impl|pub struct) (\w+) \{(.*?)^\}", source, re.M | re.S):
        yield from (f"{name}.{field}" for field in re.findall(r"^    pub ([\w#]+: .+),", block, re.M))
        for signature in re.findall(r"^    pub ((?:async |const )*fn .*?)\s\{", block, re.M | re.S):
            # A caller names no parameter.
            signature = re.sub(r"(?:mut )?[\w#]+: ", "", " ".join(signature.split()))
            yield f"{name}: {signature.replace('( ', '(').replace(', )', ')')}"
