import { getEncoding } from "js-tiktoken";
import { serve } from "../serve.mjs";

const encoding = getEncoding("cl100k_base");

await serve({
  name: "js-tiktoken",
  can: ["encode", "plain", "decode"],
  encode: (text, { parse_special }) => encoding.encode(text, parse_special ? "all" : [], []),
  decode: (ids) => encoding.decode(ids),
});
