import type { IncomingMessage } from 'node:http'
import { describeRounding } from '../../../shared/json/text.ts'
import { RequestError } from '../../operations/params.ts'

/** It drops a BOM. */
const utf8 = new TextDecoder('utf-8', { fatal: true })

/** Refuses a body past `maxBytes` by its stated length or, failing that, as soon as that much has come. */
export function readBody(incoming: IncomingMessage, maxBytes: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const tooLarge = () => reject(new RequestError(413, `The body is larger than the limit of ${maxBytes} bytes.`))
    const { 'content-length': length, 'content-encoding': encoding = 'identity' } = incoming.headers
    if (Number(length) > maxBytes) return tooLarge()
    if (encoding !== 'identity') return reject(new RequestError(415, 'Send the body with no Content-Encoding.'))
    const chunks: Buffer[] = []
    let size = 0
    const take = (chunk: Buffer) => {
      size += chunk.length
      if (size <= maxBytes) return void chunks.push(chunk)
      chunks.length = 0
      incoming.off('data', take)
      tooLarge()
    }
    const cutShort = () => reject(new RequestError(400, 'The connection closed before the body was complete.'))
    if (incoming.destroyed) return cutShort()
    incoming
      .on('data', take)
      .on('end', () => resolve(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)))
      .on('error', cutShort)
  })
}

export function decodeText(bytes: Uint8Array, what: string): string {
  try {
    return utf8.decode(bytes)
  } catch {
    throw new RequestError(400, `${what} is not UTF-8 text (it may be UTF-16 or Latin-1). Send UTF-8.`)
  }
}

/** Blank text stands for `{}`. */
export function parseJson(text: string, what: string): unknown {
  try {
    return JSON.parse(text)
  } catch (error) {
    if (text.trim() === '') return {}
    throw new RequestError(400, `${what} is not valid JSON: ${(error as Error).message}`)
  }
}

/** Refuses an integer that parsing would round: a tool or a policy would take it for another id. */
export function parseExactJson(text: string, what: string): unknown {
  const value = parseJson(text, what)
  const problem = describeRounding(text)
  if (problem) throw new RequestError(400, `${what} cannot be used: ${problem}.`)
  return value
}

export const parseBody = (bytes: Uint8Array): unknown => parseExactJson(decodeText(bytes, 'The body'), 'The body')
