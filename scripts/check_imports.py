"""Fail if a package imports one that docs/architecture.md does not let it."""

import sys

import grimp

ENGINES = {"gguf", "llama_cpp", "sentencepiece", "tiktoken", "tokenizers", "transformers"}
MAY_IMPORT = {
    "spec": set(),
    "corpora": set(),
    "impl": {"spec"},
    "oracles": {"spec", "impl"},
    "properties": {"spec", "corpora", "impl", "oracles"},
    "reports": {"spec"},
}


def is_allowed(package: str, imported: str) -> bool:
    root, _, rest = imported.partition(".")
    if root != "tokspec":
        return package == "oracles" or root not in ENGINES
    return rest.partition(".")[0] in {package, *MAY_IMPORT[package]}


def main() -> int:
    graph = grimp.build_graph("tokspec", include_external_packages=True, cache_dir=None)
    wrong = [
        f"{module} may not import {imported}"
        for package in MAY_IMPORT
        for module in sorted({f"tokspec.{package}", *graph.find_descendants(f"tokspec.{package}")})
        for imported in sorted(graph.find_modules_directly_imported_by(module))
        if not is_allowed(package, imported)
    ]
    print("\n".join(wrong) or f"{graph.count_imports():,} imports go the right way")
    return int(bool(wrong))


if __name__ == "__main__":
    sys.exit(main())
