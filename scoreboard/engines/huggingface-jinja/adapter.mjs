// Checks @huggingface/jinja. After `npm install @huggingface/jinja`:
//   tokspec check HuggingFaceTB/SmolLM2-135M-Instruct --subject 'cmd:node adapter.mjs'
import { createInterface } from "node:readline";
import { Template } from "@huggingface/jinja";

let render;

// CHAT-3 is the caller's work and not the library's, so it is done here.
function prepared(message) {
  const kept = Object.fromEntries(Object.entries(message).filter(([, value]) => value !== null));
  const reasoning = kept.reasoning_content ?? kept.thinking ?? kept.reasoning;
  return reasoning === undefined ? kept : { thinking: reasoning, ...kept, reasoning_content: reasoning };
}

const operations = {
  start({ chat_template, roles }) {
    let template; // parsed on first use, so that a template that it cannot parse is a finding
    render = ({ messages, tools, add_generation_prompt, variables }) =>
      (template ??= new Template(chat_template)).render({
        ...roles,
        ...variables,
        messages: messages.map(prepared),
        tools: tools ?? undefined,
        add_generation_prompt,
      });
    return { name: "@huggingface/jinja", version: "", can: ["render"] };
  },
  render: ({ chats }) => ({
    texts: chats.map((chat) => {
      try {
        return render(chat);
      } catch (error) {
        return { error: String(error) };
      }
    }),
  }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  console.log(JSON.stringify(operations[request.op](request)));
}
