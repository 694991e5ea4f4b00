import { readFile } from 'node:fs/promises'
import { resolve } from 'node:path'
import type { Context } from '@deepseek-ai/cordis'
import { defineTool } from 'toolfleet/tools'

export const name = 'sample-tools'
export const inject = ['tools']

export function apply(ctx: Context) {
  ctx.tools.register(
    defineTool({
      name: 'word_count',
      description: 'Count the words in a text.',
      parameters: { text: { type: 'string', required: true } },
      output: {
        schema: { type: 'integer' },
        render: (_args, count) => [{ type: 'text', text: `${count} words` }],
      },
      async execute({ text }) {
        return text.match(/\S+/g)?.length ?? 0
      },
    }),
  )

  ctx.tools.register(
    defineTool({
      name: 'read_file',
      description: 'Read a text file.',
      parameters: { path: { type: 'string', required: true, description: 'Absolute, or from the working directory' } },
      output: {
        schema: { type: 'string' },
        render: (_args, text) => [{ type: 'text', text }],
      },
      async execute({ path }, { agent, signal }) {
        return readFile(resolve(agent?.session.header.cwd ?? '.', path), { encoding: 'utf8', signal })
      },
    }),
  )
}
