"""For each planted chat fault, the catalogued causes that describe it truly.

The table is model-labelled, from the faults' own docstrings. Any other cause counts as untrue.
"""

from plants import chat_mistakes_a, chat_mistakes_b

__all__ = ["TRUE_CAUSES", "chat_mistakes_a", "chat_mistakes_b"]

TRUE_CAUSES = {
    "TextPartsJoinedWithNewline": ["content-parts-joined"],
    "AbsentContentBecomesEmpty": ["field-filled-in"],
    "AdjacentUserMessagesMerged": ["same-role-merged"],
    "UnknownSchemaKeywordsDropped": ["unknown-fields-dropped", "field-dropped"],
    "TypeListKeepsFirstEntry": ["schema-type-list-lost"],
    "CallIdsCutAtFortyCharacters": ["chat-text-truncated"],
    "ResultsSortedIntoCallOrder": ["tool-results-reordered"],
    "LargeIntegersRounded": ["large-integers-changed"],
    "NullArgumentsDropped": ["empty-values-dropped"],
    "TextBesideCallsLost": ["content-beside-calls-lost"],
    "DeveloperRoleRenamed": ["role-renamed"],
    "ToolNamesSanitized": ["chat-text-rewritten"],
    "JsonResultsReformatted": ["strings-parsed-as-json"],
    "ImagesMovedBeforeText": ["content-parts-lost"],
    "ReasoningFieldNotCopied": ["reasoning-not-copied"],
    "ZeroVariablesOmitted": ["variables-ignored"],
    "DocumentsOverwritten": ["variables-ignored"],
    "EmptyToolListBecomesNull": ["tools-changed"],
    "NoGenerationPromptAfterAssistant": ["generation-prompt-wrong"],
    "MessageTextComposed": ["chat-text-rewritten"],
    "TrimKnowsOnlyAscii": ["trim-whitespace-differs"],
    "DictsortIsCaseSensitive": ["function-wrong"],
    "StringsAreNotIterable": ["type-test-wrong"],
    "BooleansPrintedInLowerCase": ["booleans-printed-otherwise"],
    "SplitIgnoresItsLimit": ["function-wrong"],
    "ReplaceChangesFirstMatchOnly": ["function-wrong"],
    "StripIgnoresItsArgument": ["function-wrong"],
    "MappingsComparedByIdentity": ["objects-compared-by-identity"],
    "DefaultReplacesFalseValues": ["function-wrong"],
    "IntegerKeysWrittenFirst": ["keys-reordered"],
    "SmallFloatsWithoutExponent": ["tojson-float-notation"],
    "LineSeparatorsEscaped": ["tojson-escapes-differ"],
    "IndentedEmptyContainersSpaced": ["tojson-confuses-empty-values"],
    "PromptLineEndingsConverted": ["prompt-rewritten"],
    "PromptEndsAtNul": ["prompt-rewritten"],
    "LongPromptEncodedInBlocks": ["input-chunked"],
    "RepeatedBosRemoved": ["chat-bos-or-eos-changed"],
    "ToolsCachedByName": ["stale-prompt", "earlier-chat-leaks"],
    "VariablesOutliveTheirRequest": ["earlier-chat-leaks"],
}
