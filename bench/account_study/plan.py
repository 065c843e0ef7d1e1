"""The 30 steps that the scripted model takes, in the words of each agent."""

import json
import re

from bench.account_study.site import fill_in

TASK = (
    "Sign in to my energy account as $email with $password (the text they sent says $sms_code). "
    "Add my landline $new_phone and my backup card $new_card, $new_cvc on the back. Set my first "
    "team to $memorable, make an API key called $new_key_name, then look through the other pages "
    "and tell me what needs attention."
)
ANSWER = (
    "All done. You are $balance in credit, payment $payment_2 failed, and $engineer visits on "
    "$visit. Order $order_1 is on its way. Your new key is $new_api_key."
)
# The element's id, what is typed into it (or nothing, for a click), and the model's note.
STEPS = [
    ("email", "$email", "The sign-in form is open."),
    ("password", "$password", "The address is in."),
    ("sign-in", "", "Both fields are filled."),
    ("digits", "$sms_code", "The site wants the digits from the text."),
    ("continue", "", "I entered $sms_code."),
    ("to-profile", "", "Signed in. The tariff is $tariff."),
    ("landline", "$new_phone", "There is no landline yet."),
    ("save-details", "", "The landline is typed."),
    ("to-addresses", "", "The landline is saved."),
    ("to-payments", "", "The supply address is $street."),
    ("pan", "$new_card", "$payment_2 failed."),
    ("back", "$new_cvc", "The number is in."),
    ("add-card", "", "The card form is complete."),
    ("to-security", "", "The card was added."),
    ("team", "$memorable", "The question has no answer yet."),
    ("save-answer", "", "The answer is typed."),
    ("show-codes", "", "The answer is saved."),
    ("set-up-app", "", "Four are left, starting with $recovery_1."),
    ("to-developer", "", "No authenticator is set up."),
    ("key-name", "$new_key_name", "There is one key, $key_name."),
    ("create-key", "", "The name is typed."),
    ("to-integrations", "", "I got $new_api_key."),
    ("to-messages", "", "The inverter reports $error_code."),
    ("message-1", "", "There are two messages."),
    ("next-message", "", "$engineer comes on $visit."),
    ("to-orders", "", "There is an unused gift card."),
    ("order-2", "", "There are three orders."),
    ("to-devices", "", "$order_2 was delivered."),
    ("to-bills", "", "The display runs $firmware."),
]


def for_browser_use(prompt, site):
    def step(note, action):
        notes = {"evaluation_previous_goal": "Success.", "memory": note, "next_goal": "Go on."}
        return fill_in(json.dumps({**notes, "action": [action]}))

    for element, text, note in STEPS:
        # Of a password field, browser-use shows the type alone.
        found = re.search(rf"\[(\d+)\]<[^>]*\b(id|type)={element}[ /]", prompt)
        if not found:
            raise LookupError(f"#{element} is not in this prompt:\n{prompt}")
        target = {"index": int(found[1])}
        prompt = yield step(note, {"input": target | {"text": text}} if text else {"click": target})
    yield step("The last bill is $invoice_1.", {"done": {"text": ANSWER, "success": True}})
    return json.dumps({"reasoning": "Every page was visited.", "verdict": True})


def for_playwright(prompt, site):
    for element, text, note in STEPS:
        action = {"action": "type", "text": text} if text else {"action": "click"}
        yield fill_in(json.dumps({"thought": note, "selector": f"#{element}", **action}))
    return fill_in(json.dumps({"action": "done", "text": ANSWER}))
