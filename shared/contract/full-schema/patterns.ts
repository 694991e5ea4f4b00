import type { Allowance } from './allowance.ts'
import { library } from './libraries.ts'

export type LinearPattern = (text: string, allowance: Allowance) => boolean

/** What a match costs before its first character. */
const START_STEPS = 30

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
  const compile = () => RE2JS.compile(RE2JS.translateRegExp(parsed))
  let compiled = compile()
  const states = compiled.programSize()
  return (text, allowance) => {
    try {
      return allowance.limit(START_STEPS + text.length * states, () => compiled.test(text))
    } catch (error) {
      // A match that was cut off may have left its cache of states half written.
      compiled = compile()
      throw error
    }
  }
}
