-- LIKE
SELECT 'abc' LIKE 'abc', 'abc' LIKE 'a%', 'abc' LIKE '%c', 'abc' LIKE '%b%', 'abc' LIKE 'b';
SELECT 'añc' LIKE 'a_c', '' LIKE '%', '' LIKE '_', 'abc' NOT LIKE 'a%c', NULL LIKE 'a', 'a' LIKE NULL;
SELECT E'a\nb' LIKE 'a_b', E'a\nb' LIKE 'a%b', E'ab\n' LIKE 'a_';
SELECT 'a%' LIKE 'a\%', 'ab' LIKE 'a\%', 'a\' LIKE 'a\\', 'ab' LIKE 'a\b', 'a.*' LIKE '_.*', 'abc' LIKE '_.*';
SELECT 'ab' LIKE 'a\';
-- refused
SELECT 'b' LIKE 'a\';
SELECT 'a%' LIKE 'a#%' ESCAPE '#', 'a\b' LIKE 'a\b' ESCAPE '', 'a#' LIKE 'a##' ESCAPE '#', 'a\' LIKE 'a\' ESCAPE '#';
SELECT 'a' LIKE 'a' ESCAPE 'ab';
SELECT like_escape('a\#\##%#', '#'), like_escape('a\b', ''), like_escape('a\', '\'), like_escape('éaé\', 'é');
SELECT a LIKE p, a ILIKE p, 'ab' LIKE p FROM (VALUES ('ab', 'a%'), ('AB', '_b'), (NULL, '%'), ('a', NULL)) t(a, p);
SELECT 'ABC' ILIKE 'a%', 'ÉA' ILIKE 'é_', 'a' NOT ILIKE 'A', 'a' ~~ 'a', 'a' !~~* 'A';
SELECT 'İ' ILIKE 'i', 'ſ' ILIKE 's', 'ς' ILIKE 'Σ', chr(8490) ILIKE 'k', 'ß' ILIKE 'ss';
-- SIMILAR TO
SELECT 'abc' SIMILAR TO 'a', 'abc' SIMILAR TO '%(b|d)%', 'abc' SIMILAR TO 'a.c', 'aab' SIMILAR TO 'a{2}_', 'a' NOT SIMILAR TO '[a-c]+';
SELECT 'a%' SIMILAR TO 'a#%' ESCAPE '#', 'a1' SIMILAR TO 'a\d', '%' SIMILAR TO '[%]';
SELECT similar_to_escape('a.b^$(c)%_[%_^.(]\d\"x\"y'), similar_to_escape('a\b#%#', '#'), similar_to_escape('a\b[\]', '');
SELECT similar_to_escape('[]%]%[^]%]%[[:alpha:]%]%[^^]%[\]%]%[a\"]');
SELECT substring('foobar' FROM '%#"o_b#"%' FOR '#'), substring('foobar' FROM '#"o_b#"%' FOR '#'), substring('foobar', 'f%', '#');
SELECT substring('aaab' FROM '%#"a+#"%' FOR '#'), substring('abc' FROM 'a#"%' FOR '#');
SELECT substring('abc' FROM '#"a#"b#"c' FOR '#');
-- Syntax
SELECT 'abc' ~ 'b', 'abc' ~ '^b', 'abc' ~* 'B', 'abc' !~ 'b', 'abc' !~* 'X', 'a' ~ NULL, 'a' ~ '';
SELECT a ~ p FROM (VALUES ('a', 'a'), ('a', 'b'), ('b', 'b'), (NULL, 'b')) t(a, p);
SELECT E'a\nb' ~ 'a.b', E'a\nb' ~ '^b', E'a\n' ~ 'a$', E'a\nb' ~ 'a[^x]b';
SELECT f, regexp_like(E'a\nb', 'a.b', f), regexp_like(E'a\nb', '^b', f), regexp_like(E'a\nb', 'a[^x]b', f) FROM (VALUES ('n'), ('m'), ('p'), ('w'), ('s')) t(f);
SELECT E'a\nb' ~ '(?n)a\Db', E'a\nb' ~ '(?n)\Ab', E'a\nb' ~ '(?n)a\Z', E'a\nb' ~ '(?n)a$';
SELECT 'a b' ~ 'a\b', chr(8) ~ '\b', '\' ~ '\B', 'A' ~ '\x41', 'é' ~ '\u00e9', E'\t' ~ '\t', chr(1) ~ '\cA';
SELECT 'a b' ~ '\yb', 'ab' ~ '\yb', 'ab' ~ 'a\Yb', 'a b' ~ 'a\M', 'éb' ~ '\mb', 'a' ~ '[[:<:]]a[[:>:]]', '' ~ '\Y';
SELECT regexp_instr('cats cat', '\mcat\M'), 'a‿b' ~ 'a\y';
SELECT '٣' ~ '\d', '٣' ~ '\w', '²' ~ '\w', 'é' ~ '\w', '‿' ~ '\w', chr(160) ~ '\s', chr(8195) ~ '\s';
SELECT c, c ~ '[[:alpha:]]', c ~ '[[:upper:]]', c ~ '[[:lower:]]', c ~ '[[:punct:]]', c ~ '[[:graph:]]', c ~ '[[:print:]]' FROM (VALUES ('a'), ('É'), ('1'), ('°'), ('+'), (' '), ('中'), ('ǅ'), (chr(160))) t(c);
SELECT 'ſ' ~* 's', chr(8490) ~* 'k', 'É' ~* 'é', 'a' ~* '[[:upper:]]', 'B' ~* '[a-c]', 'B' ~* '[^a-c]';
SELECT ']' ~ '[]]', 'a' ~ '[^]]', '-' ~ '[a-]', '-' ~ '[-a]', '-' ~ '[\d-]', ',' ~ '[+--]', '.' ~ '[--/]';
SELECT '&' ~ '[a&&b]', '[' ~ '[[]', '~' ~ '[a~~b]', ']' ~ '[\]]', 'a' ~ '[\D]', 'a' ~ '[^\W]';
SELECT '{' ~ '{', 'a{,2}' ~ '^a{,2}$', 'a}' ~ 'a}', 'aa' ~ '^a{2}$', 'aaa' ~ '^a{1,2}$', 'aaa' ~ '^a{2,}$';
SELECT 'a' ~ '()', 'a' ~ 'b|', 'a' ~ '***=.', 'a' ~ '***:a', 'A' ~ '(?i)a', 'A' ~* '(?c)a', '<' ~ '\<';
SELECT regexp_like('ab', 'a b # both', 'x'), regexp_like('a b', 'a\ b', 'x'), regexp_like('a.', 'A.', 'qi'), regexp_like('ab', 'a.', 'q');
SELECT 'a' ~ '(';
SELECT 'a' ~ 'a)';
SELECT 'a' ~ '[a';
SELECT 'a' ~ '*a';
SELECT 'a' ~ 'a**';
SELECT 'a' ~ '^*';
SELECT 'a' ~ 'a{1';
SELECT 'a' ~ 'a{2,1}';
SELECT 'a' ~ 'a{256}';
SELECT 'a' ~ '[b-a]';
SELECT 'a' ~ '[a-c-e]';
SELECT 'a' ~ '[\w-a]';
SELECT 'a' ~ '[[:nothing:]]';
SELECT 'a' ~ '\p{L}';
SELECT 'a' ~ 'a\';
SELECT 'a' ~ 'a(?i)b';
SELECT 'a' ~ '(?P<name>a)';
SELECT 'a' ~ '((a{255}){255}){255}';
SELECT regexp_like('a', 'a', 'z');
SELECT regexp_like('a', 'a', 'g');
-- refused
SELECT 'aa' ~ '(a)\1';
-- refused
SELECT 'ab' ~ 'a(?=b)';
-- refused
SELECT 'ab' ~ '(?<!x)b';
-- refused
SELECT 'a' ~ '[[.a.]]';
-- refused
SELECT regexp_like('a', 'a', 'b');
-- Which match, and which groups
SELECT substring('abcd' FROM 'a|ab|abc'), substring('xaaa' FROM 'a+?'), substring('abc' FROM 'x'), substring('abc' FROM '(x)?b');
SELECT substring('aabb' FROM 'a+?b+'), substring('aabb' FROM 'a+b+?'), substring('aabb' FROM 'a{2}b+?'), substring('aabb' FROM 'a{2,2}b+?');
SELECT substring('XY1234Z' FROM 'Y*([0-9]{1,3})'), substring('XY1234Z' FROM 'Y*?([0-9]{1,3})');
SELECT regexp_match('abcd', '(a|ab)(c|bcd)(d*)'), regexp_match('weeknights', '(week|wee)(night|knights)');
SELECT regexp_match('abc012xyz', '(.*)(\d+)(.*)'), regexp_match('abc012xyz', '(.*?)(\d+)(.*)'), regexp_match('abc012xyz', '(?:(.*?)(\d+)(.*)){1,1}');
SELECT regexp_match('abc', '(a*)*'), regexp_match('bc', '(a*)*'), regexp_match('aaa', '(a*)+'), regexp_match('aaa', '(a+)+'), regexp_match('aaa', '(a+)*');
SELECT regexp_match('ab', '((a)|b)*'), regexp_match('b', '(a*)?b'), regexp_match('b', '(a*?)?b'), regexp_match('b', '(a){0}b');
SELECT regexp_match('abcd', 'a*(?:ab)?(.*)'), regexp_match('aab', 'a*(ab)?(.*)'), regexp_match('1.2.3', '\d(\.\d){0,3}');
SELECT regexp_match('site/é1/temp', '^([^/]+)/([^/]+)/(.*)$'), regexp_match('abc', 'b'), regexp_match('abc', 'x'), regexp_match('ABC', '(b)', 'i');
SELECT regexp_match('a', 'a', 'g');
SELECT regexp_matches('a1b2', '([a-z])(\d)');
SELECT regexp_matches('a1b2', '([a-z])(\d)', 'g');
SELECT * FROM regexp_matches('ab', 'x*', 'g');
SELECT * FROM regexp_matches('ab', 'x');
-- Replacing
SELECT regexp_replace('aaa', 'a', 'x'), regexp_replace('aaa', 'a', 'x', 'g'), regexp_replace('aA', 'A', 'x', 'gi'), regexp_replace('a', 'a', NULL);
SELECT regexp_replace('añc', 'x*', '-', 'g'), regexp_replace('abc', 'b*', '-', 'g'), regexp_replace('aa', '^a', '-', 'g'), regexp_replace('', '', 'x');
SELECT regexp_replace('ab', '(a)(b)', '\2\1'), regexp_replace('abc', 'b', '[\&]'), regexp_replace('abc', 'b', '\0\x\2\\\'), regexp_replace('ab', '(a)', '$1');
SELECT regexp_replace('ñaaa', 'a', 'x', 3), regexp_replace('aaa', 'a', 'x', 1, 2), regexp_replace('aaa', 'a', 'x', 2, 0), regexp_replace('aaa', 'A', 'x', 1, 2, 'gi');
SELECT regexp_replace('abc', '', 'x', 4), regexp_replace('abc', '', 'x', 5), regexp_replace('abc', '^b', 'x', 2), regexp_replace('a', 'a', 'x', 1, 2);
SELECT regexp_replace('a', 'a', 'x', 0);
SELECT regexp_replace('a', 'a', 'x', 1, -1);
-- Splitting and counting
SELECT regexp_split_to_array('a  b c', '\s+'), regexp_split_to_array(',a,', ','), regexp_split_to_array('aXb', 'x', 'i');
SELECT regexp_split_to_array('añc', ''), regexp_split_to_array('abc', 'b*'), regexp_split_to_array('', ''), regexp_split_to_array('a b', '\s*');
SELECT regexp_split_to_array('a', 'a', 'g');
SELECT * FROM regexp_split_to_table('a1b22c', '\d+');
SELECT regexp_count('abab', 'ab'), regexp_count('abab', 'ab', 2), regexp_count('aA', 'a', 1, 'i'), regexp_count('abc', 'b*');
SELECT regexp_count('abc', '', 4), regexp_count('abc', '', 5), regexp_count('ab', '\mb', 2);
SELECT regexp_count('a', 'a', 0);
SELECT regexp_instr('ñbab', 'b'), regexp_instr('ñbab', 'b', 3), regexp_instr('ñbab', 'b', 1, 2), regexp_instr('ñbab', 'b', 1, 2, 1), regexp_instr('a', 'x');
SELECT regexp_instr('abc', '(B)(c)', 1, 1, 0, 'i', 2), regexp_instr('abc', 'b', 1, 1, 0, '', 1), regexp_instr('abc', '(x)?b', 1, 1, 0, '', 1);
SELECT regexp_instr('a', 'a', 1, 0);
SELECT regexp_instr('a', 'a', 1, 1, 2);
SELECT regexp_substr('a1b22', '\d+'), regexp_substr('a1b22', '\d+', 3), regexp_substr('a1b22', '\d+', 1, 2), regexp_substr('a1', '\d', 1, 2);
SELECT regexp_substr('abc', '(b)(c)'), regexp_substr('abc', '(b)(c)', 1, 1, '', 2), regexp_substr('abc', '(b)', 1, 1, '', 2);
SELECT regexp_substr('a', 'a', 1, 1, '', -1);
