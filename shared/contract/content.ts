export interface TextBlock {
  type: 'text'
  text: string
}

export interface ReasoningBlock {
  type: 'reasoning'
  text: string
}

/** Points into the host's attachment store and holds no pixels. */
export interface ImageAttachmentRef {
  attachmentId: string
  mediaType: 'image/png' | 'image/jpeg' | 'image/webp' | 'image/gif'
  bytes: number
  width: number
  height: number
  name?: string
  originalDimensions?: { width: number; height: number }
}

export interface ImageBlock {
  type: 'image'
  attachment: ImageAttachmentRef
}

export interface ToolCallBlock {
  type: 'tool-call'
  id: string
  name: string
  /** JSON text, as the model wrote it. */
  arguments: string
}

export interface ToolResultBlock {
  type: 'tool-result'
  toolCallId: string
  content: ContentBlock[]
  isError?: boolean
}

/** Plugins add block types by augmenting this interface. */
export interface ContentBlockMap {
  text: TextBlock
  reasoning: ReasoningBlock
  image: ImageBlock
  'tool-call': ToolCallBlock
  'tool-result': ToolResultBlock
}

export type ContentBlock = ContentBlockMap[keyof ContentBlockMap]

/** Who wrote a message, such as `{ kind: 'plugin', plugin: 'lint' }`. */
export type MessageSource = { readonly kind: string } | { readonly kind: string; readonly [detail: string]: unknown }

/** Context for the model's next turn, kept apart from the tool's result. */
export interface UserMessage {
  readonly id: string
  readonly role: 'user'
  readonly content: ContentBlock[]
  readonly source: MessageSource
}
