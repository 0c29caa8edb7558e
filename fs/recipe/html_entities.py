"""Prints HTML's named characters, as Python's library has them, as sorted rows for html_steps.c."""

from html.entities import html5

for name in sorted(name[:-1] for name in html5 if name.endswith(";")):
    text = "".join(f"\\{byte:03o}" for byte in html5[f"{name};"].encode())
    print(f'{{"{name}", "{text}"}},')
