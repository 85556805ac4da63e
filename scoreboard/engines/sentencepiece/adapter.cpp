// Checks sentencepiece's C++ library. Build it as engine.toml does, then:
//   tokspec check tokenizer.model --subject cmd:./adapter
#include <iostream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>
#include <sentencepiece_processor.h>

using nlohmann::json;

// One input that fails must not cost the others their answers.
template <typename Input, typename Answer, typename Call>
json each(const json& inputs, Call call) {
  json answers = json::array();
  for (const auto& input : inputs) {
    Answer answer;
    const auto status = call(input.get<Input>(), &answer);
    answers.push_back(status.ok() ? json(answer) : json{{"error", status.ToString()}});
  }
  return answers;
}

int main() {
  using Ids = std::vector<int>;
  sentencepiece::SentencePieceProcessor processor;
  const auto encode = [&](const std::string& text, Ids* ids) { return processor.Encode(text, ids); };
  const auto decode = [&](const Ids& ids, std::string* text) { return processor.Decode(ids, text); };

  for (std::string line; std::getline(std::cin, line);) {
    const json request = json::parse(line);
    json reply;
    if (request["op"] == "start") {
      const auto status = processor.Load(request["model"].get<std::string>());
      reply = status.ok() ? json{{"name", "sentencepiece"}, {"version", ""}, {"can", {"encode", "decode"}}}
                          : json{{"error", status.ToString()}};
    } else if (request["op"] == "encode") {
      reply["ids"] = each<std::string, Ids>(request["texts"], encode);
    } else {
      reply["texts"] = each<Ids, std::string>(request["ids"], decode);
    }
    std::cout << reply.dump() << std::endl;
  }
}
