// Checks @huggingface/tokenizers. After `npm install @huggingface/tokenizers`:
//   tokspec check openai-community/gpt2 --subject 'cmd:node adapter.mjs'
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Tokenizer } from "@huggingface/tokenizers";

let tokenizer;

// One input that throws must not cost the others their answers.
const each = (inputs, answer) =>
  inputs.map((input) => {
    try {
      return answer(input);
    } catch (error) {
      return { error: String(error) };
    }
  });

const operations = {
  start({ model }) {
    tokenizer = new Tokenizer(JSON.parse(readFileSync(model, "utf8")), {});
    const can = ["encode", "add_special", "decode", "skip_special"];
    return { name: "@huggingface/tokenizers", version: "", can };
  },
  encode: ({ texts, add_special }) => ({
    ids: each(texts, (text) => tokenizer.encode(text, { add_special_tokens: add_special }).ids),
  }),
  decode({ ids, skip_special }) {
    const options = { skip_special_tokens: skip_special, clean_up_tokenization_spaces: false };
    return { texts: each(ids, (list) => tokenizer.decode(list, options)) };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  console.log(JSON.stringify(operations[request.op](request)));
}
