/* The syntax of PTX ISA 9. It knows the shape of an instruction; ptx/ir/forms.def knows which exist. */
%require "3.6"
%expect 0
%define api.pure full
%define api.prefix {ptx_}
%define api.token.prefix {TOKEN_}
%define api.location.type {Place}
%define parse.error custom
%define parse.lac full
%define parse.lac.es-capacity-initial {2000}
%locations
%param {void *scanner}
%parse-param {Parser *parser}

%code requires {
#include "frontend/parser.h"
}

%code provides {

int ptx_lex(PTX_STYPE *value, PTX_LTYPE *place, void *scanner);
}

%code {
#include <string.h>

#define YYLLOC_DEFAULT(current, parts, count) ((current) = YYRHSLOC(parts, (count) ? 1 : 0))

// The stacks never move to the heap, so giving up leaks nothing.
#define YYINITDEPTH 2000
#define YYMAXDEPTH YYINITDEPTH

#define NONE ((Operands){0})
#define IN(room) ((Operands){room, 0, COUNT_OF(room)})
#define ADD(list, item) LIST_ADD(parser->scratch, list, item)
#define FOLD(operation, a, b) fold_binary(parser, operation, a, b)

static void ptx_error(Place *place, UNUSED void *scanner, Parser *parser, UNUSED const char *message) {
    give_up(parser, *place, "this expression is nested too deeply");
}

static Type type_in(const Name *word) { return type_named(word->text + 1, word->length - 1); }

static Space space_in(const Name *word) {
    Space space = SPACE_GLOBAL;
    while (strcmp(space_names[space], word->text + 1) != 0) space++;
    return space;
}

static Name *joined(Parser *parser, const Name *a, const Name *b, Place place) {
    if (a->length > 256) give_up(parser, place, "this instruction has too many modifiers");
    char *text = arena_alloc(parser->scratch, (size_t)a->length + b->length);
    memcpy(mempcpy(text, a->text, a->length), b->text, b->length);
    return name_intern(parser, text, (size_t)a->length + b->length);
}

static void expect_word(Parser *parser, Operand given, const char *word) {
    if (strcmp(given.name->text, word) != 0) report(parser, given.place, "expected '%s'", word);
}
}

%union {
    Operand operand;
    Operands operands;
    Position position;
    Name *name;
}

%token VERSION ".version" TARGET ".target" ADDRESS_SIZE ".address_size" FILE ".file" LOC ".loc"
%token SECTION ".section" PRAGMA ".pragma" ALIAS ".alias" ENTRY ".entry" FUNC ".func"
%token EXTERN ".extern" VISIBLE ".visible" WEAK ".weak"
%token ALIGN ".align" ATTRIBUTE ".attribute" PTR ".ptr"
%token BRANCHTARGETS ".branchtargets" CALLTARGETS ".calltargets" CALLPROTOTYPE ".callprototype"
%token SHIFT_LEFT "'<<'" SHIFT_RIGHT "'>>'" AT_MOST "'<='" AT_LEAST "'>='" EQUAL "'=='"
%token UNEQUAL "'!='" BOTH "'&&'" EITHER "'||'"
%token <name> SPACE "a state space" TYPE "a type" VECTOR "a vector size" MODIFIER "a modifier"
%token <name> STRING "a string"
%token <operand> NAME "a name" INTEGER "an integer" FLOAT "a floating-point number"

%type <position> position
%type <name> spelling modifier section_name section_offset
%type <operand> expression operand element vector address guard function_name signature parameter parameter_name
%type <operands> expressions operands some_operands elements integers some_integers labels

%precedence UNENDED
%precedence PRAGMA
%right '?' ':'
%left EITHER
%left BOTH
%left '|'
%left '^'
%left '&'
%left EQUAL UNEQUAL
%left '<' '>' AT_MOST AT_LEAST
%left SHIFT_LEFT SHIFT_RIGHT
%left '+' '-'
%left '*' '/' '%'
%precedence UNARY

%%

module:     VERSION target items ;
items:      %empty | items item ;
item:       target
          | ADDRESS_SIZE INTEGER                { directive_address_size(parser, $2); }
          | file
          | pragma
          | SECTION section_name '{' section_lines '}'
          | ALIAS NAME ',' NAME ';'             { directive_alias(parser, $2, $4); }
          | linkage variables ';'
          | linkage function
          ;
target:     TARGET NAME                         { directive_target(parser, $2.name, @2); }
          | target ',' NAME                     { directive_target(parser, $3.name, @3); }
          ;
file:       FILE INTEGER STRING file_stamp      { directive_file(parser, $2, $3); } ;
file_stamp: %empty | ',' INTEGER | ',' INTEGER ',' INTEGER ;
pragma:     PRAGMA strings ';' ;
strings:    STRING                              { directive_pragma(parser, $1); }
          | strings ',' STRING                  { directive_pragma(parser, $3); }
          ;
linkage:    %empty                              { parser->linkage = LINKAGE_NONE; }
          | VISIBLE                             { parser->linkage = LINKAGE_VISIBLE; }
          | WEAK                                { parser->linkage = LINKAGE_WEAK; }
          | external
          ;
external:   EXTERN                              { parser->linkage = LINKAGE_EXTERN; } ;

/* Debugging information is parsed and, but for the names of inlined functions, dropped. */

section_name:   MODIFIER | NAME                 { $$ = $1.name; } ;
section_lines:  %empty                          { parser->debug_string = NULL; }
              | section_lines NAME ':'          { debug_label(parser, $2.name); }
              | section_lines TYPE section_values
              ;
section_values: section_value | section_values ',' section_value ;
section_value:  INTEGER                         { debug_byte(parser, $1); }
              | '-' INTEGER | section_offset | section_name '-' section_name ;
section_offset: section_name | section_name '+' INTEGER { $$ = NULL; } ;

/* Variables */

variables:  declaration declarator | variables ',' declarator ;
declaration:
            SPACE                               { declaration_begin(parser, space_in($1)); }
          | ALIGN INTEGER SPACE                 { declaration_begin(parser, space_in($3)); declaration_align(parser, $2); }
          | declaration TYPE                    { parser->declaration.type = type_in($2); }
          | declaration VECTOR                  { parser->declaration.vector = (uint8_t)($2->text[2] - '0'); }
          | declaration ALIGN INTEGER           { declaration_align(parser, $3); }
          | declaration attributes
          | declaration PTR pointee             { parser->declaration.after_ptr = true; }
          ;
pointee:    %empty | SPACE ;
attributes: ATTRIBUTE '(' attribute_list ')' ;
attribute_list: attribute | attribute_list ',' attribute ;
attribute:  MODIFIER                            { declaration_attribute(parser, $1, @1); }
          | MODIFIER '(' INTEGER ',' INTEGER ')' { declaration_attribute(parser, $1, @1); }
          ;
declarator: NAME '<' INTEGER '>'                { declare_range(parser, $1, $3); }
          | NAME { declarator_begin(parser, $1); } shape initialization { declare_variable(parser, $1); }
          ;
shape:      dimensions                          { declarator_shape(parser); } ;
dimensions: %empty
          | dimensions '[' ']'                  { declarator_dimension(parser, NULL, @2); }
          | dimensions '[' expression ']'       { declarator_dimension(parser, &$3, @2); }
          ;
initialization: %empty | '=' { initializer_begin(parser, @1); } initializer ;
initializer:
            expression                          { initializer_value(parser, $1); }
          | open_values '}'                     { initializer_close(parser); }
          | open_values values '}'              { initializer_close(parser); }
          ;
open_values: '{'                                { initializer_open(parser, @1); } ;
values:     value | values ',' value ;
value:      initializer
          | NAME '=' expression                 { initializer_field(parser, $1, $3); }
          ;

/* Functions */

function:   declared | declared ';' /* Old compilers left out the semicolon. */
          | signature '{' { function_declare(parser, $1, true); } statements '}' { function_end(parser); }
          ;
declared:   signature                           { function_declare(parser, $1, false); function_end(parser); } ;
signature:  function_name parameters tunings %prec UNENDED ;
function_name:
            ENTRY { function_begin(parser, true, @1); } NAME { $$ = $3; }
          | FUNC { function_begin(parser, false, @1); } function_attributes results NAME { $$ = $5; }
          ;
function_attributes: %empty | attributes ;
results:    %empty | '(' ')' | '(' result_list ')' ;
result_list:
            parameter                           { declare_parameter(parser, $1, true); }
          | result_list ',' parameter           { declare_parameter(parser, $3, true); }
          ;
parameters: %empty | '(' ')' | '(' parameter_list ')' ;
parameter_list:
            parameter                           { declare_parameter(parser, $1, false); }
          | parameter_list ',' parameter        { declare_parameter(parser, $3, false); }
          ;
parameter:  declaration parameter_name { declarator_begin(parser, $2); } shape { $$ = $2; } ;
parameter_name:
            NAME
          | '_'                                 { $$ = (Operand){.kind = OPERAND_SINK, .place = @1}; }
          ;
tunings:    %empty
          | tunings MODIFIER integers           { directive_tuning(parser, $2, $3, @2); }
          | tunings pragma
          ;
integers:   %empty                              { $$ = NONE; }
          | some_integers
          ;
some_integers:
            INTEGER                             { $$ = NONE; ADD($$, $1); }
          | some_integers ',' INTEGER           { $$ = $1; ADD($$, $3); }
          ;

/* Statements */

statements: %empty | statements statement ;
statement:  instruction ';'
          | variables ';'
          | external variables ';'
          | external declared ';'
          | NAME ':'                            { declare_label(parser, $1, SYMBOL_LABEL); }
          | NAME ':' BRANCHTARGETS labels ';'   { declare_label_list(parser, $1, $4); }
          | NAME ':' CALLTARGETS labels ';'     { FOR_EACH (target, $4) resolve_names(parser, target);
                                                  declare_label(parser, $1, SYMBOL_PROTOTYPE); }
          | NAME ':' prototype ';'              { declare_label(parser, $1, SYMBOL_PROTOTYPE); }
          | '{' { scope_open(parser); } statements '}' { scope_close(parser); }
          | location
          | pragma
          | file
          | ';'
          | error ';'                           { abandon_statement(parser); yyerrok; }
          ;
labels:     NAME                                { $$ = NONE; ADD($$, $1); }
          | NAME '<' INTEGER '>'                { $$ = NONE; add_label_range(parser, &$$, $1, $3); }
          | labels ',' NAME                     { $$ = $1; ADD($$, $3); }
          | labels ',' NAME '<' INTEGER '>'     { $$ = $1; add_label_range(parser, &$$, $3, $5); }
          ;
prototype:  CALLPROTOTYPE { parser->in_prototype = true; } results '_' parameters tunings
                                                { parser->in_prototype = false; } ;
location:   LOC position                        { directive_location(parser, $2, NULL); }
          | LOC position ',' NAME section_offset ',' NAME position
                                                { expect_word(parser, $4, "function_name");
                                                  expect_word(parser, $7, "inlined_at");
                                                  directive_location(parser, $2, inlining_at(parser, $8, $5)); }
          ;
position:   INTEGER INTEGER INTEGER             { $$ = (Position){(uint32_t)$1.value, (uint32_t)$2.value, (uint32_t)$3.value}; } ;

instruction:
            spelling operands                   { add_instruction(parser, (Operand){0}, $1, @1, $2); }
          | guard spelling operands             { add_instruction(parser, $1, $2, @2, $3); }
          ;
guard:      '@' NAME                            { $$ = $2; }
          | '@' '!' NAME                        { $$ = $3; $$.negated = true; }
          ;
spelling:   NAME                                { $$ = $1.name; }
          | spelling modifier                   { $$ = joined(parser, $1, $2, @2); }
          ;
modifier:   MODIFIER | TYPE | SPACE | VECTOR ;

operands:   %empty                              { $$ = NONE; }
          | some_operands
          ;
some_operands:
            operand                             { $$ = IN(parser->operand_room); ADD($$, $1); }
          | some_operands ',' operand           { $$ = $1; ADD($$, $3); }
          ;
operand:    element
          | vector '|' expression               { $$ = FOLD('|', $1, $3); }
          | address
          | address MODIFIER                    { expect_word(parser, (Operand){.name = $2, .place = @2}, ".unified"); }
          | '(' ')'                             { $$ = group(parser, OPERAND_LIST, NONE, @1); }
          | '(' expression ',' expressions ')'  { Operands all = NONE;
                                                  ADD(all, $2);
                                                  FOR_EACH (item, $4) ADD(all, *item);
                                                  $$ = group(parser, OPERAND_LIST, all, @1); }
          ;
address:    '[' elements ']'                    { $$ = group(parser, OPERAND_ADDRESS, $2, @1); } ;
elements:   element                             { $$ = IN(parser->address_room); ADD($$, $1); }
          | elements ',' element                { $$ = $1; ADD($$, $3); }
          ;
element:    expression | vector ;
vector:     '{' expressions '}'                 { $$ = group(parser, OPERAND_VECTOR, $2, @1); } ;
expressions:
            expression                          { $$ = NONE; ADD($$, $1); }
          | expressions ',' expression          { $$ = $1; ADD($$, $3); }
          ;

expression: NAME | INTEGER | FLOAT
          | NAME MODIFIER                       { $$ = $1; $$.name = joined(parser, $1.name, $2, @2); }
          | '_'                                 { $$ = (Operand){.kind = OPERAND_SINK, .place = @1}; }
          | '(' expression ')'                  { $$ = $2; $$.parenthesized = true; }
          | NAME '(' expression ')'             { $$ = fold_function(parser, $1, $3); }
          | INTEGER '(' expression ')'          { $$ = fold_function(parser, $1, $3); }
          | NAME '[' expression ']'             { $$ = fold_index(parser, $1, $3); }
          | '(' TYPE ')' expression %prec UNARY { $$ = fold_cast(parser, type_in($2), $4, @1); }
          | '+' expression %prec UNARY          { $$ = fold_unary(parser, '+', $2, @1); }
          | '-' expression %prec UNARY          { $$ = fold_unary(parser, '-', $2, @1); }
          | '!' expression %prec UNARY          { $$ = fold_unary(parser, '!', $2, @1); }
          | '~' expression %prec UNARY          { $$ = fold_unary(parser, '~', $2, @1); }
          | expression '*' expression           { $$ = FOLD('*', $1, $3); }
          | expression '/' expression           { $$ = FOLD('/', $1, $3); }
          | expression '%' expression           { $$ = FOLD('%', $1, $3); }
          | expression '+' expression           { $$ = FOLD('+', $1, $3); }
          | expression '-' expression           { $$ = FOLD('-', $1, $3); }
          | expression SHIFT_LEFT expression    { $$ = FOLD(TOKEN_SHIFT_LEFT, $1, $3); }
          | expression SHIFT_RIGHT expression   { $$ = FOLD(TOKEN_SHIFT_RIGHT, $1, $3); }
          | expression '<' expression           { $$ = FOLD('<', $1, $3); }
          | expression '>' expression           { $$ = FOLD('>', $1, $3); }
          | expression AT_MOST expression       { $$ = FOLD(TOKEN_AT_MOST, $1, $3); }
          | expression AT_LEAST expression      { $$ = FOLD(TOKEN_AT_LEAST, $1, $3); }
          | expression EQUAL expression         { $$ = FOLD(TOKEN_EQUAL, $1, $3); }
          | expression UNEQUAL expression       { $$ = FOLD(TOKEN_UNEQUAL, $1, $3); }
          | expression '&' expression           { $$ = FOLD('&', $1, $3); }
          | expression '^' expression           { $$ = FOLD('^', $1, $3); }
          | expression '|' expression           { $$ = FOLD('|', $1, $3); }
          | expression BOTH expression          { $$ = FOLD(TOKEN_BOTH, $1, $3); }
          | expression EITHER expression        { $$ = FOLD(TOKEN_EITHER, $1, $3); }
          | expression '?' expression ':' expression { $$ = fold_choice(parser, $1, $3, $5); }
          ;

%%

static int yyreport_syntax_error(const yypcontext_t *context, UNUSED void *scanner, Parser *parser) {
    yysymbol_kind_t expected[YYNTOKENS];
    int count = yypcontext_expected_tokens(context, expected, YYNTOKENS);
    const char *found = yysymbol_name(yypcontext_token(context));
    Place place = *yypcontext_location(context);

    // Operators may follow almost anything, and naming them all would hide what is missing.
    char choices[128] = "";
    int listed = 0;
    for (int i = 0; i < count && listed <= 3; i++) {
        const char *name = yysymbol_name(expected[i]);
        if (count > 3 && (name[0] != '\'' || !strchr(";,)]}", name[1]))) continue;
        if (listed++ < 3) strcat(strcat(choices, *choices ? " or " : ""), name);
    }
    if (!parser->header.version) report(parser, place, "a PTX module must begin with .version and .target");
    else if (listed && listed <= 3) report(parser, place, "expected %s, but found %s", choices, found);
    else report(parser, place, "did not expect %s here", found);
    return 0;
}
