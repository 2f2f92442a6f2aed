import { get, repeat } from "../api.js";
import { h, keep } from "../dom.js";
import { count } from "../format.js";
import { empty, heading } from "../parts.js";
import { questionCard } from "../question.js";

export function inboxPage({ signal, failed, recount }) {
  const list = h("div.stack");
  const total = h("span.quiet", { role: "status" });
  const none = empty(
    "Nothing is waiting for you",
    "Questions and approvals that you may answer appear here.",
  );
  none.hidden = true;
  const answered = () => {
    refresh();
    recount();
  };
  const look = async () => {
    const questions = await get("v1/questions", signal);
    keep(list, questions, (question) => questionCard(question, { answered, linked: true }));
    total.textContent = questions.length
      ? `${count(questions.length, "question")}, oldest first`
      : "";
    none.hidden = questions.length > 0;
  };
  const refresh = repeat(look, { signal, failed });
  return h("div.narrow", heading("Inbox", total), list, none);
}
