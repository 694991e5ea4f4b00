// Blots out text that matches a pattern, in the strings and keys of a value, and in errors.
import { isDeepStrictEqual } from 'node:util'
import type { Context } from '@deepseek-ai/cordis'
import type { PostToolDecision } from 'toolfleet/tools'

export const name = 'redactor'

export function apply(ctx: Context, config: { patterns: string[] }) {
  const pattern = new RegExp(config.patterns.join('|'), 'g')
  function redact<T>(data: T): T {
    if (typeof data === 'string') return data.replace(pattern, '[redacted]') as T
    if (typeof data !== 'object' || data === null) return data
    return (Array.isArray(data) ? data.map(redact) : Object.fromEntries(Object.entries(data).map(redact))) as T
  }
  const isClean = (data: unknown) => isDeepStrictEqual(redact(data), data)

  ctx.on('tools/post-execute', async (_exec, result, next): Promise<PostToolDecision> => {
    const inner = await next()
    if (inner.kind === 'block') return redact(inner)
    if (isClean([result, inner])) return inner
    // New content alone would leave the text in `error.message` or `value`, which programs and MCP clients read.
    // Only a block drops the contexts that the tool added.
    if (result.isError || inner.content || !isClean(result.additionalContexts))
      return { kind: 'block', feedback: redact(inner.content ?? result.content) }
    const { value = result.value, additionalContexts } = inner
    return redact({ kind: 'accept', value, additionalContexts })
  })
}
