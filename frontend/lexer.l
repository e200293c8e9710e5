/* The tokens of PTX. An opcode and its modifiers are one token, as is `%tid.x`. */
%top{
#include "frontend/parser.h"

#include "frontend/grammar.h"
#include "ptx/float/host.h"

#include <stdlib.h>
#include <string.h>
}

%option reentrant bison-bridge bison-locations prefix="ptx_"
%option extra-type="Parser *"
%option 8bit full never-interactive nodefault nounistd warn
%option noyywrap nounput noinput noyyalloc noyyrealloc noyyfree

%x COMMENT

%{
#define YYSTYPE PTX_STYPE
#define YYLTYPE PTX_LTYPE

#define YY_USER_ACTION                                                            \
    *yylloc = yyextra->next;                                                      \
    yyextra->next.offset += (uint32_t)yyleng;                                     \
    if (yyleng > MAX_TOKEN_BYTES && (YY_START != COMMENT && *yytext != '/'))      \
        give_up(yyextra, *yylloc, "a token may have at most %d bytes", MAX_TOKEN_BYTES);

#define YY_INPUT(buffer, result, room) ((result) = 0) // the whole text is in memory
#define YY_FATAL_ERROR(message) give_up(ptx_get_extra(yyscanner), (Place){0, 1}, "%s", message)

#define VALUE(kind_, value_) \
    (yylval->operand = (Operand){.kind = (kind_), .value = (value_), .place = *yylloc})
#define INTEGER(skip, base) \
    (yylval->operand = literal_integer(yyextra, yytext + (skip), base, *yylloc), TOKEN_INTEGER)
#define WORD(token) (yylval->name = name_intern(yyextra, yytext, (size_t)yyleng), token)
%}

follow    [a-zA-Z0-9_$]
name      [a-zA-Z]{follow}*|[_$%]{follow}+
modifier  "."{follow}+("::"{follow}+)*
bank      "["[0-9]+"]"
hex       [0-9a-fA-F]
exponent  [eE][+-]?[0-9]+
blank     [ \t\r\f\v]

%%
    Place comment = {0, 0};

{blank}+                        ;
<INITIAL,COMMENT>\n             yyextra->next.line++;
"//"[^\n]*                      ;
"/*"                            { comment = *yylloc; BEGIN(COMMENT); }
<COMMENT>"*/"                   BEGIN(INITIAL);
<COMMENT>[^*\n]+|"*"            ;
<COMMENT><<EOF>>                give_up(yyextra, comment, "this comment never ends");
"@@"(DWARF|dwarf)[^\n]*         ;
"#"{blank}*(line|file|[0-9])[^\n]* ;
"#"                             give_up(yyextra, *yylloc, "run the C preprocessor over this file first");

".version"{blank}+[0-9]+"."[0-9]+ {
    directive_version(yyextra, yytext + strcspn(yytext, "0123456789"), *yylloc);
    return TOKEN_VERSION;
}
".target"                       return TOKEN_TARGET;
".address_size"                 return TOKEN_ADDRESS_SIZE;
".file"                         return TOKEN_FILE;
".loc"                          return TOKEN_LOC;
".section"                      return TOKEN_SECTION;
".pragma"                       return TOKEN_PRAGMA;
".alias"                        return TOKEN_ALIAS;
".entry"                        return TOKEN_ENTRY;
".func"                         return TOKEN_FUNC;
".extern"                       return TOKEN_EXTERN;
".visible"                      return TOKEN_VISIBLE;
".weak"|".common"               return TOKEN_WEAK;
".align"                        return TOKEN_ALIGN;
".attribute"                    return TOKEN_ATTRIBUTE;
".ptr"                          return TOKEN_PTR;
".branchtargets"                return TOKEN_BRANCHTARGETS;
".calltargets"                  return TOKEN_CALLTARGETS;
".callprototype"                return TOKEN_CALLPROTOTYPE;
".v2"|".v4"                     return WORD(TOKEN_VECTOR);
"."(reg|global|shared|local|const|param|tex) return WORD(TOKEN_SPACE);
".const"{bank} {
    yylval->name = name_intern(yyextra, yytext, strlen(".const"));
    return TOKEN_SPACE;
}
("ld"{modifier}*".const"){bank} {
    size_t length = strcspn(yytext, "[");
    if (strtoul(yytext + length + 1, NULL, 10))
        function_lacks(yyextra, "constant banks other than 0", *yylloc);
    VALUE(OPERAND_NAME, 0);
    yylval->operand.name = name_intern(yyextra, yytext, length);
    return TOKEN_NAME;
}

0[xX]{hex}+U?                   return INTEGER(2, 16);
0[bB][01]+U?                    return INTEGER(2, 2);
0[0-9]*U?                       return INTEGER(0, 8);
[1-9][0-9]*U?                   return INTEGER(0, 10);
"WARP_SZ"                       { VALUE(OPERAND_SIGNED, WARP_LANES); return TOKEN_INTEGER; }
0[fF]{hex}{8}                   { VALUE(OPERAND_F32, strtoull(yytext + 2, NULL, 16)); return TOKEN_FLOAT; }
0[dD]{hex}{16}                  { VALUE(OPERAND_F64, strtoull(yytext + 2, NULL, 16)); return TOKEN_FLOAT; }
([0-9]+"."[0-9]*|"."[0-9]+){exponent}?|[0-9]+{exponent} {
    VALUE(OPERAND_F64, f64_bits(strtod(yytext, NULL)));
    return TOKEN_FLOAT;
}
[0-9]{follow}*                  give_up(yyextra, *yylloc, "this is not a number");

{modifier}                      return WORD(type_named(yytext + 1, (size_t)yyleng - 1) ? TOKEN_TYPE : TOKEN_MODIFIER);
({name}){modifier}* {
    VALUE(OPERAND_NAME, 0);
    yylval->operand.name = name_intern(yyextra, yytext, (size_t)yyleng);
    return TOKEN_NAME;
}
\"([^"\\\n]|\\[^\n])*\" {
    yylval->name = name_intern(yyextra, yytext + 1, (size_t)yyleng - 2);
    return TOKEN_STRING;
}
\"                              give_up(yyextra, *yylloc, "this string never ends");

"<<"                            return TOKEN_SHIFT_LEFT;
">>"                            return TOKEN_SHIFT_RIGHT;
"<="                            return TOKEN_AT_MOST;
">="                            return TOKEN_AT_LEAST;
"=="                            return TOKEN_EQUAL;
"!="                            return TOKEN_UNEQUAL;
"&&"                            return TOKEN_BOTH;
"||"                            return TOKEN_EITHER;
[({\[] {
    if (++yyextra->open_brackets > MAX_NESTING)
        give_up(yyextra, *yylloc, "brackets may nest at most %d deep", MAX_NESTING);
    return *yytext;
}
[)}\]]                          { yyextra->open_brackets -= yyextra->open_brackets > 0; return *yytext; }
[-+*/%&|^~!<>=?:;,@_]           return *yytext;

"\xff\xfe"|"\xfe\xff"           give_up(yyextra, *yylloc, "this file is UTF-16; save it as UTF-8");
.                               give_up(yyextra, *yylloc, "the byte 0x%02x has no meaning in PTX", *yytext & 0xff);
<<EOF>>                         { *yylloc = yyextra->next; return TOKEN_YYEOF; }
%%

// The scanner lives in the scratch arena, so that giving up leaks nothing.
void *ptx_alloc(yy_size_t bytes, yyscan_t scanner) {
    return arena_alloc(ptx_get_extra(scanner)->scratch, bytes);
}

// Only a scanner that reads a stream, or stacks its buffers, asks for this.
void *ptx_realloc(UNUSED void *memory, UNUSED yy_size_t bytes, UNUSED yyscan_t scanner) { return NULL; }

void ptx_free(UNUSED void *memory, UNUSED yyscan_t scanner) {}

void parse_text(Parser *parser, const LinkedText *text) {
    yyscan_t scanner;
    ptx_lex_init_extra(parser, &scanner);
    ptx__scan_bytes(parser->module->text + text->start, (int)text->bytes, scanner);
    ptx_parse(scanner, parser);
}
