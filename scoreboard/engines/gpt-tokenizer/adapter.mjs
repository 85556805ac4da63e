import { decode, encode } from "gpt-tokenizer/encoding/cl100k_base";
import { serve } from "../serve.mjs";

// It also knows the markers of ChatML, on purpose, so "all" would be more than cl100k_base has.
const names = ["endoftext", "fim_prefix", "fim_middle", "fim_suffix", "endofprompt"];
const special = new Set(names.map((name) => `<|${name}|>`));
const none = new Set();

await serve({
  name: "gpt-tokenizer",
  can: ["encode", "plain", "decode"],
  encode: (text, { parse_special }) =>
    encode(text, { allowedSpecial: parse_special ? special : none, disallowedSpecial: none }),
  decode: (ids) => decode(ids),
});
