import llama from "llama-tokenizer-js";
import { serve } from "../serve.mjs";

// The two flags say whether there is a BOS, and whether there is the prefix space.
await serve({
  name: "llama-tokenizer-js",
  can: ["encode", "add_special", "decode"],
  encode: (text, { add_special }) => llama.encode(text, add_special, true),
  decode: (ids) => llama.decode(ids, false, true),
});
