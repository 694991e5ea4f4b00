import type { Format } from 'ajv'
import { library } from './libraries.ts'

function isWebUrl(text: string): boolean {
  return /^(?:https?|ftp):\/\/\S+$/i.test(text) && URL.canParse(text)
}

function isBase64(text: string): boolean {
  return text.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(text)
}

let formats: Record<string, Format> | undefined

/** Those of ajv-formats, but for its `url`, which backtracks, and its `byte`, which accepts any text with a blank line. */
export function knownFormats(): Record<string, Format> {
  formats ??= { ...library('ajv-formats/dist/formats.js').fullFormats, url: isWebUrl, byte: isBase64 }
  return formats
}
