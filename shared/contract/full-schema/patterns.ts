import { library } from './libraries.ts'

export interface LinearPattern {
  test(text: string): boolean
  toString(): string
}

/** Whether a valid pattern has a lookaround or a backreference. Escapes and classes are consumed whole. */
function needsBacktracking(source: string): boolean {
  const tokens = source.match(/\\.|\[(?:\\.|[^\]\\])*\]|\(\?<?[=!]/gs) ?? []
  return tokens.some((token) => /^(?:\(|\\[1-9]|\\k)/.test(token))
}

/** Schemas in the wild hold escapes such as `\_` and `\-`, which are valid only without the `u` flag. */
function parse(source: string): RegExp {
  try {
    return new RegExp(source, 'u')
  } catch {
    return new RegExp(source)
  }
}

/** Compiles a JavaScript pattern to one that matches in time linear in the text. Throws if that cannot be done. */
export function linearPattern(source: string): LinearPattern {
  const parsed = parse(source)
  if (needsBacktracking(source)) {
    throw new Error('lookarounds and backreferences cannot be matched in linear time, so check this in the tool')
  }
  const { RE2JS } = library('re2js')
  const compiled = RE2JS.compile(RE2JS.translateRegExp(parsed))
  // Ajv tells patterns apart by their string form.
  return { test: (text) => compiled.test(text), toString: () => source }
}
