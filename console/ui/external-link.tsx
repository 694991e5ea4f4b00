import type { ComponentChildren } from 'preact'
import { webAddress } from './text.ts'

/** The only way to link off the page. Anything but a web address stays plain text. */
export function ExternalLink(props: { to: unknown; class?: string; children: ComponentChildren }) {
  const href = webAddress(props.to)
  if (!href) return <span class={props.class}>{props.children}</span>
  return (
    <a class={props.class} href={href} target="_blank" rel="noopener noreferrer">
      {props.children}
    </a>
  )
}
