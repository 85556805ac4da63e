// Prints the parts of the Unicode Character Database that build_unicode.py needs, as JSON.
// Run it in a folder where the @unicode/unicode-VERSION packages are installed.
import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const root = resolve("node_modules/@unicode", `unicode-${process.argv[2]}`);
const load = async (path) => (await import(pathToFileURL(resolve(root, path)))).default;

async function sets(property) {
  const found = {};
  for (const entry of readdirSync(resolve(root, property), { withFileTypes: true })) {
    if (!entry.isDirectory()) continue;
    const ranges = await load(`${property}/${entry.name}/ranges.mjs`);
    found[entry.name] = ranges.map((range) => [range.begin, range.end - 1]);
  }
  return found;
}

const out = {};
for (const name of process.argv.slice(3)) {
  out[name] = name.includes("/") ? [...(await load(`${name}/code-points.mjs`))] : await sets(name);
}
console.log(JSON.stringify(out));
