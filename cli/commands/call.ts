import type { ContentBlock, ToolExecutionResult, ToolProgress } from '../../shared/contract/types.ts'
import { didYouMean } from '../../shared/did-you-mean.ts'
import { note, print, printJson } from '../output.ts'
import { readArguments } from '../read-arguments.ts'
import { EXIT } from '../run.ts'
import { stopSignal } from '../signals.ts'
import { type AgentOptions, withAgent } from '../with-agent.ts'

export async function run(options: AgentOptions & { json?: boolean }, name: string, json: string): Promise<number> {
  const args = await readArguments(json, options.config)
  return withAgent(options, async (fleet, agent) => {
    if (options.verbose) fleet.ctx.on('fleet/tool-error', (_exec, stack) => note(stack))
    const onProgress = options.verbose || process.stderr.isTTY ? showProgress : undefined
    // An inline tool can block this thread, and then only the signals' default action still ends the process.
    const signal = options.inline ? undefined : stopSignal()
    const result = await fleet.call(name, args, { agent, signal, onProgress })

    if (options.json) printJson(result)
    else showResult(result)
    if (!options.json && result.error?.info?.code === 'UNKNOWN_TOOL') {
      note(
        didYouMean(
          name,
          fleet.ctx.tools.schemas(agent).map((tool) => tool.name),
        ),
      )
    }
    return result.isError ? EXIT.failed : EXIT.ok
  })
}

function showResult({ content, error }: ToolExecutionResult): void {
  const text = content.map(blockText).join('\n')
  if (error) note(`${text || `Error: ${error.message}`}${error.info ? ` (${error.info.code})` : ''}`)
  else if (text) print(text)
}

function blockText(block: ContentBlock): string {
  return block.type === 'text' ? block.text : `[${block.type} block: see --json]`
}

function showProgress({ message, current, total }: ToolProgress): void {
  const count = current === undefined ? '' : `[${current}${total === undefined ? '' : `/${total}`}] `
  note(count + (message ?? ''))
}
