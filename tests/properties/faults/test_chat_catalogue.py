"""Each catalogued chat fault is planted, caught by the sweeps and named."""

import zlib
from functools import cache

import pytest

from support.planted import about_port, runner_for
from tokspec.loading import GivenTemplates, read_model
from tokspec.oracles.engine import LocalEngine
from tokspec.oracles.operations import CHAT
from tokspec.oracles.variation import apply_variations
from tokspec.properties.cases import predict
from tokspec.properties.diagnosis.chat_experiments import chat_probes
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.inputs import sweeps
from tokspec.properties.model_context import ModelContext

# It uses each part of Jinja that a fault is about, in a way that no other fault imitates.
TEMPLATE = """{{ bos_token }}{{ 'dated' if strftime_now is defined }}
{% set state = namespace(turns=0) %}
{% if tools is not none %}<tools>{{ tools | tojson(indent=1) }}{% if tools %}!{% endif %}{% endif %}
{% if enable_thinking is defined %}<thinking {{ enable_thinking | tojson }}>{% endif %}
{% for m in messages if m.role != 'critic' %}
  {% if m.role == 'function' %}{% continue %}{% endif %}
  {% set state.turns = state.turns + 1 %}
  {% if m.role == 'system' %}{% set seen = 'system' %}{% endif %}
  {{- '<|im_start|>' + m.role + '\\n' }}{{ loop.index0 }}{{ seen }}{{ '=' if m == messages[0] -}}
  {{ m.reasoning_content | trim }}{{ m.name is defined }}{{ m.content is iterable }}|
  {%- generation %}{{ m.content }}{% endgeneration %}
  {% for call in m.tool_calls or [] %}
    {% for key, value in call.function.arguments | items %}
      {{- key.strip('a') }}={{ value }} {{ value | string }}
      {{- ' ' }}{{ value | tojson(ensure_ascii=false) }};
      {%- if call.function.arguments.items is string %}keyed{% endif %}
    {% endfor %}{{ '<' + call.function | tojson | safe }}
  {% endfor %}
<|im_end|>
{% endfor %}
{{ state.turns }}{% if add_generation_prompt %}<|im_start|>assistant {% else -%}
{{ eos_token }} {% endif %}

"""
IDS = [id for id, fault in CATALOGUE.items() if fault.stage == "chat" and not fault.of_counts]
# These need a chat that is larger than the probes.
LONG = ("history-truncated", "chat-text-truncated", "chat-ids-truncated")


@cache
def context(named=False):
    templates = (("default", TEMPLATE), *[("tool_use", "T" + TEMPLATE)] * named)
    definition = read_model("builtin:spm.gguf", templates=GivenTemplates(templates, "given"))
    return ModelContext(definition)


def planted(id):
    model, fault = context(id == "named-template-ignored"), CATALOGUE[id]
    for params in fault.instances(model):
        faulty = apply_variations(model.definition, [fault.variation(params)])
        chats = chat_probes(model)
        if id in LONG or any(
            predict(faulty, CHAT, c) != predict(model.reference, CHAT, c) for c in chats
        ):
            return model, faulty
    pytest.fail("no instance changes anything")


@pytest.mark.parametrize(
    "id",
    [pytest.param(id, marks=[pytest.mark.slow] * bool(zlib.crc32(id.encode()) % 30)) for id in IDS],
)
def test_a_planted_chat_fault_is_caught_and_named(id):
    model, faulty = planted(id)
    runner = runner_for(model, LocalEngine(faulty, "port"))
    for unit in sweeps.plan(model, "quick", 0, ["random chats"], can=["render"]):
        runner.run(unit)
        if runner.has_fault:
            break
    (finding,) = about_port(runner.result({}))
    rivals = finding.summary.partition("The cause may instead be ")[2].partition(",")[0].split()
    assert finding.cause and (finding.cause.id == id or id in rivals)
