// Speaks the protocol for a library with a built-in vocabulary. `encode` and `decode` take one
// input and the request, which has the options.
import { createInterface } from "node:readline";

export async function serve({ encode, decode, ...greeting }) {
  const each = (inputs, answer, request) =>
    inputs.map((input) => {
      try {
        return answer(input, request);
      } catch (error) {
        return { error: String(error) };
      }
    });
  const replies = {
    start: () => ({ version: "", ...greeting }),
    encode: (request) => ({ ids: each(request.texts, encode, request) }),
    decode: (request) => ({ texts: each(request.ids, decode, request) }),
  };
  for await (const line of createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    console.log(JSON.stringify(replies[request.op](request)));
  }
}
