import { digitRestorer } from '../../../shared/json/text.ts'

/** Gives a call its arguments as text if parsing `json` rounded an integer in them, so that it is refused for that. */
export function keepDigits(parsed: unknown, json: string): unknown {
  const restore = digitRestorer(json)
  if (!restore) return parsed
  for (const message of [parsed].flat() as ({ params?: { arguments?: unknown } } | null)[]) {
    if (message?.params?.arguments) message.params.arguments = restore(message.params.arguments)
  }
  return parsed
}
