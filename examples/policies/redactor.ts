// Blots out text that matches a pattern, in the strings of a value and in errors.
import { isDeepStrictEqual } from 'node:util'
import type { Context } from '@deepseek-ai/cordis'
import type { PostToolDecision } from 'toolfleet/tools'

export const name = 'redactor'

export function apply(ctx: Context, config: { patterns: string[] }) {
  const pattern = new RegExp(config.patterns.join('|'), 'g')
  const blot = (_key: string, part: unknown) => (typeof part === 'string' ? part.replace(pattern, '[redacted]') : part)
  const redact = <T>(data: T) => JSON.parse(JSON.stringify(data, blot)) as T

  ctx.on('tools/post-execute', async (_exec, result, next): Promise<PostToolDecision> => {
    const inner = await next()
    if (inner.kind === 'block') return redact(inner)
    if (isDeepStrictEqual(redact([result, inner]), [result, inner])) return inner
    // New content alone would leave the text in `error.message` or `value`, which programs read.
    if (result.isError || inner.content) return { kind: 'block', feedback: redact(inner.content ?? result.content) }
    const { value = result.value, additionalContexts } = inner
    return redact({ kind: 'accept', value, additionalContexts })
  })
}
