// Line information. A .loc names where it was inlined by the position of an earlier one.
#include "frontend/parser.h"

#include <string.h>

enum { REMEMBERED_LOCATIONS = 4093 };

typedef struct Location {
    Position position;
    const Inlining *inlined;
} Location;

static Location *location_for(Parser *parser, Position at) {
    if (!parser->locations)
        parser->locations = NEW_ARRAY(parser->scratch, Location, REMEMBERED_LOCATIONS);
    return &parser->locations[((at.file * 977 + at.line) * 131 + at.column) % REMEMBERED_LOCATIONS];
}

void directive_location(Parser *parser, Position position, const Inlining *inlined) {
    *location_for(parser, position) = (Location){position, inlined};
    parser->body.source = (SourceLine){position.file, position.line, inlined};
}

static DebugString *string_of(const Parser *parser, const Name *label) {
    DebugString *string = label->debug_string;
    return string && string->text == parser->header.text ? string : NULL;
}

const Inlining *inlining_at(Parser *parser, Position position, Name *function) {
    if (function && !string_of(parser, function)) {
        function->debug_string = NEW(parser->arena, DebugString);
        function->debug_string->text = parser->header.text;
    }
    const Location *outer = location_for(parser, position);
    bool is_known = !memcmp(&outer->position, &position, sizeof position);
    Inlining *inlined = NEW(parser->arena, Inlining);
    *inlined = (Inlining){{position.file, position.line, is_known ? outer->inlined : NULL},
                          function ? function->debug_string : NULL};
    return inlined;
}

void debug_label(Parser *parser, const Name *label) {
    parser->debug_string = string_of(parser, label);
}

void debug_byte(Parser *parser, Operand value) {
    if (parser->debug_string)
        LIST_ADD(parser->arena, parser->debug_string->bytes, (char)value.value);
}
