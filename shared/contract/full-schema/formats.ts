import type { Format } from 'ajv'
import { library } from './libraries.ts'

/** Parsing a longer one can take seconds. */
const MAX_REGEX_LENGTH = 16_384

/** The host is bounded because encoding an international one is quadratic. */
function isWebUrl(text: string): boolean {
  return /^(?:https?|ftp):\/\/[^\s/?#\\]{1,512}(?:[/?#]\S*)?$/i.test(text) && URL.canParse(text)
}

function isBase64(text: string): boolean {
  return text.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(text)
}

let formats: Record<string, Format> | undefined

/** Those of ajv-formats, but for its `url`, which backtracks, and its `byte`, which passes any text with a blank line. */
export function knownFormats(): Record<string, Format> {
  if (formats) return formats
  const { fullFormats } = library('ajv-formats/dist/formats.js')
  const isRegex = fullFormats.regex as (text: string) => boolean
  const regex = (text: string) => text.length <= MAX_REGEX_LENGTH && isRegex(text)
  formats = { ...fullFormats, url: isWebUrl, byte: isBase64, regex }
  return formats
}
