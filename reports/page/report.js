// Filters, links, keys and copying. Nothing here turns a string into markup.
"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];
const findings = all(".finding");
const filters = document.getElementById("filters");

function setUpTheme() {
  const button = document.getElementById("theme");
  let dark = matchMedia("(prefers-color-scheme: dark)").matches;
  const label = () => (button.textContent = dark ? "Light theme" : "Dark theme");
  button.addEventListener("click", () => {
    dark = !dark;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    label();
  });
  label();
}

function applyFilters() {
  const words = filters.elements.words.value.toLowerCase().split(" ").filter(Boolean);
  const choices = all("#filters select").filter((select) => select.value);
  let shown = 0;
  for (const finding of findings) {
    finding.hidden = !(
      choices.every((select) => finding.dataset[select.name] === select.value) &&
      words.every((word) => finding.dataset.words.includes(word))
    );
    if (!finding.hidden) shown += 1;
  }
  const [some, total] = [shown, findings.length].map((count) => count.toLocaleString("en"));
  document.getElementById("shown").textContent = `Showing ${some} of ${total}`;
  filters.querySelector("[type=reset]").hidden = !words.length && !choices.length;
}

function setFilters(values) {
  for (const field of all("#filters [name]")) {
    field.value = values[field.name] ?? "";
  }
  applyFilters();
}

// A clause is in the file once, however many findings cite it, and is copied in on opening.
function addClause(finding) {
  const link = finding.querySelector("a.cites");
  if (!link) return;
  const [clause, title] = ["details", "summary"].map((tag) => document.createElement(tag));
  clause.className = "more";
  clause.open = "open" in link.dataset;
  title.textContent = link.textContent;
  const rule = document.getElementById(link.hash.slice(1)).querySelector(".rule");
  clause.append(title, rule.cloneNode(true));
  link.replaceWith(clause);
}

function onOpen(finding) {
  if (!finding.open) return;
  addClause(finding);
  // On a narrow screen, the tokens before the first difference can push it out of sight.
  for (const frame of finding.querySelectorAll(".scrolls")) {
    const first = frame.querySelector(".first, .differs");
    if (!first) continue;
    const hidden = first.getBoundingClientRect().right - frame.getBoundingClientRect().right;
    if (hidden > 0) frame.scrollLeft += Math.ceil(hidden);
  }
}

function reveal(finding) {
  if (finding.hidden) setFilters({});
  finding.open = true;
  finding.querySelector("summary").focus({ preventScroll: true });
}

function followHash() {
  const target = document.getElementById(location.hash.slice(1));
  if (!findings.includes(target)) return;
  reveal(target);
  target.scrollIntoView();
}

async function copyReport(finding) {
  const report = finding.querySelector(".bug-report");
  const said = finding.querySelector(".said");
  // A screen reader announces only a change, so a second copy needs one too.
  for (const each of all(".said")) each.textContent = "";
  try {
    await navigator.clipboard.writeText(report.textContent);
    said.textContent = "Copied the bug report, as Markdown.";
  } catch {
    // A page on plain HTTP or in a frame has no clipboard.
    report.hidden = false;
    getSelection().selectAllChildren(report);
    said.textContent = "The browser would not copy it, so it is selected below.";
  }
}

function onClick(event) {
  const cell = event.target.closest("a.to-findings");
  if (cell && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    setFilters(cell.dataset);
    reveal(document.getElementById(cell.hash.slice(1)));
    document.getElementById("findings").scrollIntoView();
  } else if (event.target.closest("button.copy")) {
    copyReport(event.target.closest(".finding"));
  }
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("#filters [name]")) return;
  if (!document.getElementById("shortcuts").checked) return;
  if (event.key === "/") {
    event.preventDefault();
    filters.elements.words.focus();
  } else if (event.key === "j" || event.key === "k") {
    const shown = findings.filter((finding) => !finding.hidden);
    const at = shown.indexOf(event.target.closest(".finding"));
    const next = at < 0 ? 0 : at + (event.key === "j" ? 1 : -1);
    shown[next]?.querySelector("summary").focus();
  }
}

// Paper cannot be clicked, so the findings that the filters let through are printed open.
function setUpPrinting() {
  let opened = [];
  addEventListener("beforeprint", () => {
    opened = all(":is(.finding, .of-model):not([open], [hidden])");
    for (const each of opened) each.open = true;
  });
  addEventListener("afterprint", () => {
    for (const each of opened) each.open = false;
  });
}

function setUpFindings() {
  filters.addEventListener("input", applyFilters);
  filters.addEventListener("submit", (event) => {
    event.preventDefault();
    const first = findings.find((finding) => !finding.hidden);
    if (first) reveal(first);
  });
  filters.addEventListener("reset", (event) => {
    event.preventDefault();
    setFilters({});
    filters.elements.words.focus();
  });
  for (const finding of findings) {
    finding.addEventListener("toggle", () => onOpen(finding));
    onOpen(finding);
  }
  document.getElementById("rules")?.setAttribute("hidden", "");
  document.addEventListener("click", onClick);
  document.addEventListener("keydown", onKey);
  addEventListener("hashchange", followHash);
  applyFilters();
  followHash();
}

for (const control of all(".scripted")) control.hidden = false;
setUpTheme();
setUpPrinting();
if (filters) setUpFindings();
