/* The stack grows down towards the code, which is read-only, so an overflow traps. */
ENTRY(_start)

SECTIONS
{
    . = 0x80000000;
    card_start = .;
    .text : { KEEP(*(.text.start)) *(.text .text.*) }
    .hydrant : { KEEP(*(.hydrant)) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    card_data_image = .;

    .stack (NOLOAD) : ALIGN(4K) { card_stack_bottom = .; . += 64K; card_stack_top = .; }
    .data : { *(.data .data.* .sdata .sdata.*) }
    .bss (NOLOAD) : ALIGN(8) { card_bss_start = .; *(.bss .bss.* .sbss .sbss.*) . = ALIGN(8); }
    card_end = .;

    /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}

ASSERT(card_data_image - card_start + SIZEOF(.data) <= 256K, "the image is larger than 256 KiB")
ASSERT(card_end - card_start <= 2M, "the image and its data need more than 2 MiB of RAM")
