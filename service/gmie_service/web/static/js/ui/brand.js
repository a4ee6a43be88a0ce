import { html } from "../preact.js";

export const Brand = () => html`
  <div class="brand">
    <img src="static/logo.svg" alt="" />
    <span>gmie</span>
  </div>
`;
