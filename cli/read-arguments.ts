import { describeRounding } from '../shared/json/text.ts'
import { SetupError } from '../shared/setup-error.ts'

/** A call's arguments: the JSON on the command line or, for `-`, on stdin. */
export async function readArguments(json: string, maxPayloadBytes: number): Promise<unknown> {
  const text = json === '-' ? await readStdin(maxPayloadBytes) : json
  let args: unknown
  try {
    args = JSON.parse(text)
  } catch (cause) {
    const problem = text.trim() === '' ? 'they are empty' : (cause as Error).message.replace(/\s+/g, ' ')
    const example = json === '-' ? '{"path": "a.txt"}' : `'{"path": "a.txt"}', with the outer quotes`
    throw new SetupError(`The arguments are not valid JSON: ${problem}. Write them as in ${example}.`, { cause })
  }
  const rounding = describeRounding(text)
  if (rounding) throw new SetupError(`The arguments cannot be used: ${rounding}.`)
  return args
}

async function readStdin(maxPayloadBytes: number): Promise<string> {
  const chunks: Buffer[] = []
  let size = 0
  for await (const chunk of process.stdin) {
    size += chunk.length
    if (size > maxPayloadBytes) {
      throw new SetupError(`The arguments on stdin are larger than limits.maxPayloadBytes (${maxPayloadBytes} bytes).`)
    }
    chunks.push(chunk)
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks))
  } catch (cause) {
    throw new SetupError('The arguments on stdin are not UTF-8 text (they may be UTF-16 or Latin-1). Send UTF-8.', {
      cause,
    })
  }
}
