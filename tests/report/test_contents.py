"""The report's contents, in the sandboxed frame in which MLflow shows a page."""

import json
import os
import shutil
import subprocess
from base64 import b64encode
from hashlib import sha256

import pytest

from survnets.report.page import template_environment

PROBE = """
document.querySelectorAll("nav a")[50].click();
console.log("At the top: " + [...document.querySelectorAll("section")]
    .find(section => section.getBoundingClientRect().bottom > 5).id + ".");
"""
FRAME = """<body><script>
const frame = document.createElement("iframe");
frame.sandbox = "allow-scripts";
frame.src = URL.createObjectURL(new Blob([%s], {type: "text/html"}));
document.body.append(frame);
</script>"""


def test_a_link_leads_to_its_section(tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not installed")
    sections = [{"anchor": f"part{number}", "title": "A part"} for number in range(100)]
    page = template_environment().get_template("report.html.jinja")
    page = page.render(
        title="Title",
        subtitle="",
        sections=[{**section, "blocks": [], "error": None, "files": []} for section in sections],
    )
    # The page's own policy stays, and admits the probe besides.
    digest = b64encode(sha256(PROBE.encode()).digest()).decode()
    page = page.replace("script-src", f"script-src 'sha256-{digest}'")
    page = page.replace("</body>", f"<script>{PROBE}</script></body>")
    outer = tmp_path / "outer.html"
    outer.write_text(FRAME % json.dumps(page).replace("</", r"<\/"))

    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--dump-dom"]
    flags += ["--enable-logging=stderr", f"--user-data-dir={tmp_path}/profile"]
    # In a process of its own, the frame could be probed before it has a size.
    flags += ["--disable-features=IsolateSandboxedIframes"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    shown = subprocess.run([browser, *flags, outer.as_uri()], capture_output=True, text=True)
    assert "At the top: part50." in shown.stderr
