// Takes from the code the lists that exist only as types or as literals, and so cannot be imported.
import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { API, type Type } from 'typescript/sync';

/** For each type that `declared.ts` exports, and each of its keys: the strings that it allows, sorted. */
export function readDeclared(): Record<string, Record<string, string[]>> {
  const file = resolve(import.meta.dirname, 'declared.ts');
  const api = new API();
  try {
    const program = api.createProgram([file], api.parseConfigFile(resolve('tsconfig.json')).options);
    const { checker } = program.getProject();
    const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)!)!);
    return Object.fromEntries(
      exported.map((symbol) => {
        const keys = checker.getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol));
        const lists = keys.map((key) => [key.name, stringsOf(checker.getTypeOfSymbol(key)).sort()]);
        return [symbol.name, Object.fromEntries(lists)];
      }),
    );
  } finally {
    api.close();
  }
}

function stringsOf(type: Type): string[] {
  if (type.isUnionType()) return type.getTypes().flatMap(stringsOf);
  return type.isStringLiteralType() ? [type.value] : [];
}

/** The text of every file of the product, apart from the page's, which run in a browser. */
export function readSources(): string[] {
  return ['src', 'activities', 'workflows'].flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .filter((name) => name.endsWith('.ts') && !name.startsWith(join('http', 'page', sep)))
      .map((name) => readFileSync(join(folder, name), 'utf8')),
  );
}

/** What the first group of `pattern` matches anywhere in `texts`, sorted, and each value once. */
export function findAll(texts: string[], pattern: RegExp): string[] {
  return [...new Set(texts.flatMap((text) => [...text.matchAll(pattern)].map(([, found]) => found!)))].sort();
}

/** Strings in capitals that stand beside the names of variables, and are other services' constants. */
const NOT_VARIABLES = ['QUOTA_LIMITED', 'SUBSCRIPTION_TOKEN_INVALID', 'WHEN_REQUIRED'];

/** A pattern for each environment variable that `sources` read, or for each family whose names they put together. */
export function findVariables(sources: string[]): RegExp[] {
  const readers = sources.filter((text) => /\benv\b|Variables\b/.test(text));
  const names = [
    ...findAll(readers, /\benv\.([A-Z][A-Z\d_]+)\b/g),
    ...findAll(findAll(readers, /\{(.*)\} = process\.env;/g), /(\w+)/g),
    // A name may be kept in a table, or passed to a function that reads it.
    ...findAll(readers, /'([A-Z]+_[A-Z\d_]+)'/g).filter((name) => !NOT_VARIABLES.includes(name)),
  ];
  // Such a function may add to the name, as in env[`${name}_PATH`]. The page writes a prefix with a `*` after it.
  const endings = ['\\*', ...findAll(readers, /env\[`\$\{\w+\}(\w+)`\]/g)].join('|');
  const templates = findAll(readers, /env\[`([A-Z].*?)`\]/g);
  return [
    ...names.map((name) => new RegExp(`^${name}(${endings})?$`)),
    ...templates.map((template) => new RegExp(`^${template.replaceAll(/\$\{\w+\}/g, '[A-Z]+')}$`)),
  ];
}
