import { isSpecType, type ContentBlock as McpBlock } from '@modelcontextprotocol/server'
import type { ContentBlock } from '../../../shared/contract/types.ts'
import { blocksOf, blockText, cut, fits } from '../turns/content.ts'

/** Blocks that MCP also has pass as they are, and the others become text. Text past `maxBytes` is joined and cut. */
export function mcpContent(content: readonly ContentBlock[], maxBytes: number): McpBlock[] {
  const blocks = blocksOf(content).map(mcpBlock)
  const text = blocks.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n')
  if (fits(text, maxBytes)) return blocks
  return [{ type: 'text', text: cut(text, maxBytes) }, ...blocks.filter((block) => block.type !== 'text')]
}

function mcpBlock(block: ContentBlock): McpBlock {
  const isMedia = block?.type !== 'text' && isSpecType.ContentBlock(block)
  return isMedia ? (block as McpBlock) : { type: 'text', text: blockText(block).toWellFormed() }
}
