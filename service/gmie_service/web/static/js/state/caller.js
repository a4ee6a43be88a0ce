// Who is using the page. One load of the page has one caller, so nobody sees what the last one left.

import { forgetKey, get } from "../api.js";
import { signal } from "../preact.js";
import { restart } from "./unsaved.js";

const ROLES = ["predict", "teach", "admin"];

export const caller = signal(null);

export const may = (role) => ROLES.indexOf(caller.value.role) >= ROLES.indexOf(role);

export const managesProjects = () => may("admin") && caller.value.project === null;

export async function identify() {
  caller.value = await get("v1/me");
}

export function signOut() {
  forgetKey();
  restart();
}

addEventListener("key-refused", () => caller.value && signOut());
