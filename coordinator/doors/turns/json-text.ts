/** Escapes and quotes, which tell what is inside a string, and the two tokens that parsing can lose. */
const TOKENS = /\\.|"|:|-?\d[\d.eE+-]*/g

/** The colons and numbers of valid JSON text. */
function* tokensOf(json: string): Generator<string> {
  let inString = false
  for (const [token] of json.matchAll(TOKENS)) {
    if (token === '"') inString = !inString
    else if (!inString) yield token
  }
}

/** One spelling for all the ways to write a number: its sign, significant digits and exponent. */
function decimal(literal: string): string {
  const [, sign, whole = '', fraction = '', exponent = '0'] = /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(literal) ?? []
  const digits = whole + fraction
  const first = digits.search(/[1-9]/)
  let end = digits.length
  while (digits[end - 1] === '0') end--
  return first < 0 ? `${sign}0` : `${sign}${digits.slice(first, end)}e${Number(exponent) + whole.length - first}`
}

function survives(literal: string): boolean {
  return decimal(literal) === decimal(String(Number(literal)))
}

/** The value of JSON text, unless it is not JSON, or parsing would round a number or drop a repeated key. */
export function parseExactly(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text)
    const tokens = [...tokensOf(text)]
    if (!tokens.every((token) => token === ':' || survives(token))) return undefined
    return tokens.length === [...tokensOf(JSON.stringify(value))].length ? value : undefined
  } catch {
    return undefined
  }
}

/** A whole number in valid JSON text that parsing would change, such as a 64-bit id. */
export function roundedInteger(json: string): string | undefined {
  if (!/\d{16}/.test(json)) return undefined
  for (const token of tokensOf(json)) if (/^-?\d{16,}$/.test(token) && !survives(token)) return token
  return undefined
}
