import { writeFileSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'
import { defineTool } from 'toolfleet/tools'

export const inject = ['tools']

export function apply(ctx) {
  const add = (name, execute, more) =>
    ctx.tools.register(
      defineTool({
        name,
        description: `The tool ${name}.`,
        parameters: { value: { type: 'json' } },
        output: { schema: { type: 'json' }, render: () => [] },
        execute,
        ...more,
      }),
    )
  const safe = { isConcurrencySafe: () => true }

  add('echo', ({ value }) => value, safe)
  add('alone', ({ value }) => value)
  add('where', () => delay(20, process.pid), safe)
  add('fail', () => Promise.reject(new Error('it went wrong')))
  add('spin', ({ value }) => {
    writeFileSync(value, '')
    for (;;);
  })
  add('relay', async ({ value }, { signal }) => (await ctx.tools.execute({ ...value, signal })).value)
}
