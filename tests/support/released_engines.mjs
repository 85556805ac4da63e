// Serves a tokenizer from npm: node released_engines.mjs PACKAGE [ALWAYS]
import { createInterface } from "node:readline";

const [name, always] = process.argv.slice(2);
const { default: library } = await import(name);
// The SentencePiece ports take "no BOS" and "with the prefix space".
const options = name.startsWith("gpt") ? [{ allowedSpecial: "all" }] : [false, true];
const encode = (text) => library.encode(text, ...options);
const decode = (ids) => library.decode(ids, ...options);

const each = (inputs, answer) =>
  inputs.map((input) => {
    try {
      return answer(input);
    } catch (error) {
      return { error: String(error) };
    }
  });

const operations = {
  start: () => ({ name, version: "", can: ["encode", "decode"], always: JSON.parse(always ?? "{}") }),
  encode: ({ texts }) => ({ ids: each(texts, encode) }),
  decode: ({ ids }) => ({ texts: each(ids, decode) }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  console.log(JSON.stringify(operations[request.op](request)));
}
