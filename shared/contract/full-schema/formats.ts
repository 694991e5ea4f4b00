import type { Format } from 'ajv'
import { library } from './libraries.ts'

/** Parsing a longer regex or date-time can take seconds. */
const MAX_PARSED_LENGTH = 16_384

/** The host is bounded because encoding an international one is quadratic. */
function isWebUrl(text: string): boolean {
  return /^(?:https?|ftp):\/\/[^\s/?#\\]{1,512}(?:[/?#]\S*)?$/i.test(text) && URL.canParse(text)
}

function isBase64(text: string): boolean {
  return text.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(text)
}

type Test = (text: string) => boolean

let formats: Record<string, Format> | undefined

/** Those of ajv-formats, but for its `url`, which backtracks, and its `byte`, which passes any text with a blank line. */
export function knownFormats(): Record<string, Format> {
  if (formats) return formats
  const { fullFormats } = library('ajv-formats/dist/formats.js')
  formats = { ...fullFormats, url: isWebUrl, byte: isBase64 }
  for (const name of ['regex', 'date-time', 'iso-date-time'] as const) {
    const format = fullFormats[name] as Test | { validate: Test }
    const isValid = typeof format === 'function' ? format : format.validate
    formats[name] = (text: string) => text.length <= MAX_PARSED_LENGTH && isValid(text)
  }
  return formats
}
